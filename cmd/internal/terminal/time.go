package terminal

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Time shows a Unix time in milliseconds as a local date and time, which [ParseTime] reads back.
func Time(ms int64) string { return time.UnixMilli(ms).Format(time.DateTime + " MST") }

var (
	// ErrNotTime means that text does not have the form of a date or a time.
	ErrNotTime = errors.New("not a time")
	// ErrZone means that a time ends in a word that is not a known zone.
	ErrZone = errors.New("give any other zone as UTC or as an offset such as +01:00")
)

var (
	timeSyntax   = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)?(?:(?:^|[T ])(\d\d?:\d\d)(:\d\d)?(\.\d+)? ?([A-Z]*(?:[+-][\d:]+)?))?$`)
	offsetSyntax = regexp.MustCompile(`^(?:Z|UTC|GMT)?(?:([+-]\d\d?)(?::?([0-5]\d))?)?$`)
)

// ParseTime reads a date, a time of day or both, with or without seconds and a zone. What is left out is taken from
// now: its date, and its location. The text stands for a whole day, minute, second or millisecond, depending on
// how much it gives, and first and last are the first and last millisecond of that.
func ParseTime(text string, now time.Time) (first, last time.Time, _ error) {
	match := timeSyntax.FindStringSubmatch(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
	if match == nil || match[0] == "" {
		return first, last, ErrNotTime
	}
	date, clock, seconds, fraction, zone := match[1], match[2], match[3], match[4], match[5]
	location := now.Location()
	if offset := offsetSyntax.FindStringSubmatch(zone); offset != nil && zone != "" {
		east, _ := time.ParseDuration(cmp.Or(offset[1], "0") + "h" + cmp.Or(offset[2], "0") + "m") // the pattern has checked it
		location, zone = time.FixedZone(zone, int(east.Seconds())), ""
	}
	wall, err := time.Parse(time.DateTime, cmp.Or(date, now.In(location).Format(time.DateOnly))+" "+cmp.Or(clock, "00:00")+cmp.Or(seconds, ":00")+fraction)
	if err != nil || fraction != "" && seconds == "" {
		return first, last, errors.New("there is no such date or time of day")
	} else if clock == "" {
		return startOfDay(wall, location), startOfDay(wall.Add(day), location).Add(-time.Millisecond), nil
	}
	if first, err = instant(wall, location, zone); seconds == "" {
		return first, first.Add(time.Minute - time.Millisecond), err
	} else if fraction == "" {
		return first, first.Add(time.Second - time.Millisecond), err
	}
	return first, first, err
}

// readings returns the instants at which the clocks of a location show wall, which is given as if it were UTC. There
// are two if the clocks went back over it, and none if they skipped it. guess uses the offset of the day before.
func readings(wall time.Time, location *time.Location) (instants []time.Time, guess time.Time) {
	for _, near := range []time.Time{wall.Add(day), wall.Add(-day)} {
		_, offset := near.In(location).Zone()
		guess = wall.Add(-time.Duration(offset) * time.Second).In(location)
		if _, actual := guess.Zone(); actual == offset && !slices.ContainsFunc(instants, guess.Equal) {
			instants = slices.Insert(instants, 0, guess)
		}
	}
	return instants, guess
}

// startOfDay allows for places where the clocks change at midnight.
func startOfDay(midnight time.Time, location *time.Location) time.Time {
	instants, guess := readings(midnight, location)
	return append(instants, guess)[0]
}

// instant returns the one reading of wall. zone is empty, or the abbreviation that the location had then.
func instant(wall time.Time, location *time.Location, zone string) (time.Time, error) {
	instants, _ := readings(wall, location)
	if len(instants) == 0 {
		return wall, errors.New("that local time does not exist, because the clocks skipped it for daylight saving time")
	}
	for _, t := range instants {
		if name, _ := t.Zone(); name == zone || zone == "" && len(instants) == 1 {
			return t, nil
		}
	}
	if zone != "" {
		return wall, fmt.Errorf("the local time zone was %s then; %w", instants[0].Format("MST"), ErrZone)
	}
	return wall, fmt.Errorf("that local time happened twice, because the clocks went back for daylight saving time; give %s or %s",
		instants[0].Format(time.RFC3339), instants[1].Format(time.RFC3339))
}
