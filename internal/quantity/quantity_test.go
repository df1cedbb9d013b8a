package quantity

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

var durations = map[string]time.Duration{
	"0s": 0, "250ms": 250 * time.Millisecond, "1.5s": 1500 * time.Millisecond, ".5h": 30 * time.Minute,
	"10 s": 10 * time.Second, "010s": 10 * time.Second, " 10\u00a0S ": 10 * time.Second, "5 Minutes": 5 * time.Minute,
	"1h30m": 90 * time.Minute, "1d 2h": 26 * time.Hour, "7D": 168 * time.Hour, "0.000001ms": 1,
}

var sizes = map[string]int64{
	"0": 0, "1024": 1024, "0100 B": 100, "512KiB": 512 << 10, "10GB": 10e9, "10 gib": 10 << 30, "8Mi": 8 << 20,
	"1.5\u00a0MiB": 3 << 19, "2k": 2000, "9223372036854775807": 1<<63 - 1,
}

func TestParseDuration(t *testing.T) {
	for text, want := range durations {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"30": "with a unit", "0": "with a unit", "1h30": "with a unit", "106752d": "at most",
		"": "such as", "s": "such as", "-1s": "such as", "1,5s": "such as", "1 000s": "such as", "1w": "such as",
		"1e3s": "such as", "1.2.3s": "such as", strings.Repeat("1s", 60): "such as",
	} {
		if _, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseDuration(%q) = %v, want %q", text, err, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range sizes {
		if got, err := ParseSize(text); err != nil || got != want {
			t.Errorf("ParseSize(%q) = %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"1,5GB": "without a comma", "8EiB": "below", "99999999999999999999": "below",
		"": "such as", "lots": "such as", "MiB": "such as", "-1": "such as", "1.000": "such as", "1 000": "such as",
	} {
		if _, err := ParseSize(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseSize(%q) = %v, want %q", text, err, want)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		if err != nil {
			return
		}
		again, err := ParseDuration(fmt.Sprintf("%d.%09ds", got/time.Second, got%time.Second))
		if err != nil || again != got {
			t.Errorf("%q is %v, which reads back as %v, %v", text, got, again, err)
		}
		if standard, err := time.ParseDuration(text); err == nil && (standard-got).Abs() > time.Microsecond {
			t.Errorf("%q is %v, but %v to package time", text, got, standard)
		}
	})
}

func FuzzParseSize(f *testing.F) {
	for text := range sizes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseSize(text)
		if err != nil {
			return
		}
		if again, err := ParseSize(strconv.FormatInt(got, 10)); err != nil || again != got {
			t.Errorf("%q is %d, which reads back as %d, %v", text, got, again, err)
		}
	})
}
