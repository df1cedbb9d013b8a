package weircmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/core/settings"
	"github.com/weirmq/weir/internal/quantity"
)

func flagName(key string) string { return strings.ReplaceAll(key, "_", "-") }

func isOff(text string) bool {
	return text == "" || strings.EqualFold(text, "off") || strings.EqualFold(text, "none")
}

// settingFlags adds a flag for each key of a table. The result gets the keys whose flags are given.
func settingFlags[T any](r *remote, table settings.Table[T]) adminclient.Arguments {
	given := adminclient.Arguments{}
	for _, key := range table {
		set := func(text string) error {
			if given[key.Name] = adminclient.Name(text); isOff(text) {
				given[key.Name] = nil
			} else if key.Kind == settings.KindDuration || key.Kind == settings.KindDurations {
				return needUnits(text)
			}
			return nil
		}
		if key.Kind != settings.KindSwitch {
			r.Flags().Func(flagName(key.Name), key.Help+" (`"+string(key.Kind)+"` or off)", set)
			continue
		}
		r.Flags().BoolFunc(flagName(key.Name), key.Help+" (=off turns it off)", func(text string) error {
			r.allowNextWords(func(word string) bool {
				_, err := quantity.ParseBool(word)
				return err == nil && set(word) == nil
			})
			return set(text)
		})
	}
	return given
}

// needUnits refuses a bare number other than 0, which the broker would take for milliseconds.
func needUnits(durations string) error {
	for step := range strings.SplitSeq(durations, ",") {
		if n, err := strconv.ParseUint(strings.TrimSpace(step), 10, 64); err == nil && n > 0 {
			return errors.New("a duration needs a unit (ms, s, m, h or d), as in 30s")
		}
	}
	return nil
}

// patternsFlag adds a flag for a list of subject patterns, which sets key in given.
func (r *remote) patternsFlag(given adminclient.Arguments, key, usage string) {
	patterns := []adminclient.Name{}
	r.Flags().Func(key, usage, func(text string) error {
		if !isOff(text) {
			for pattern := range strings.SplitSeq(text, ",") {
				patterns = append(patterns, adminclient.Name(strings.TrimSpace(pattern)))
			}
		}
		given[key] = patterns
		return nil
	})
}

// describeSettings returns the settings that differ from their defaults, as in "max-age 7d, keep-unacked".
func describeSettings[T any](table settings.Table[T], values adminclient.Settings) string {
	var words []string
	for _, key := range table {
		unset, _ := json.Marshal(key.Get(new(T))) // a number, a string, a boolean or null
		if value := string(values[key.Name]); value != string(unset) && value != "[]" && value != "" {
			words = append(words, strings.TrimSpace(flagName(key.Name)+" "+settingText(key.Kind, values[key.Name])))
		}
	}
	return listOrNone(words)
}

// settingText shows a value as its flag takes it. A value of the wrong type shows as zero.
func settingText(kind settings.Kind, value json.RawMessage) string {
	var name adminclient.Name
	var numbers []int64
	_ = json.Unmarshal([]byte("["+strings.Trim(string(value), "[]")+"]"), &numbers)
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		switch kind {
		case settings.KindDuration, settings.KindDurations:
			texts[i] = exactDuration(n)
		case settings.KindSize:
			texts[i] = strings.ReplaceAll(humanize.IBytes(uint64(n)), " ", "")
		case settings.KindCount:
			texts[i] = fmt.Sprint(n)
		case settings.KindName:
			_ = json.Unmarshal(value, &name)
			texts[i] = name.String()
		}
	}
	return strings.Join(texts, ",")
}

// exactDuration shows milliseconds in the largest unit that loses nothing.
func exactDuration(ms int64) string {
	for _, unit := range []struct {
		ms   int64
		name string
	}{{86_400_000, "d"}, {3_600_000, "h"}, {60_000, "m"}, {1000, "s"}} {
		if ms > 0 && ms%unit.ms == 0 {
			return fmt.Sprint(ms/unit.ms, unit.name)
		}
	}
	return fmt.Sprint(ms, "ms")
}

func listOrNone[T any](items []T) string {
	if len(items) == 0 {
		return "none"
	}
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, ", ")
}
