package quantity

import (
	"errors"
	"strings"
)

// ParseBool reads true, yes or on, and their opposites, in any case.
func ParseBool(text string) (bool, error) {
	switch normalize(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("expected true or false")
}

// ParseWhenFull reports whether a full stream refuses, rather than drop its oldest entries.
func ParseWhenFull(text string) (refuse bool, _ error) {
	switch strings.ReplaceAll(normalize(text), "_", "-") {
	case "drop-oldest":
		return false, nil
	case "refuse":
		return true, nil
	}
	return false, errors.New("expected drop-oldest or refuse")
}
