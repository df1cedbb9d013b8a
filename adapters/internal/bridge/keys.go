package bridge

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

var plainName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// Start is the key "start". The zero value is a key that is absent.
type Start string

// The values of Start.
const (
	Beginning Start = "beginning"
	End       Start = "end"
)

// UnmarshalText accepts either value, in any case.
func (s *Start) UnmarshalText(text []byte) error {
	*s = Start(strings.ToLower(strings.TrimSpace(string(text))))
	if *s != Beginning && *s != End {
		return errors.New("expected beginning or end")
	}
	return nil
}

// OutKeys is the keys that an out route has in any protocol.
type OutKeys struct {
	Stream       string         `yaml:"stream"`
	Start        Start          `yaml:"start"`
	MaxAge       *time.Duration `yaml:"max_age"`
	PayloadField string         `yaml:"payload_field"`
}

// Route returns the route that reads from a group.
func (k OutKeys) Route(group string) OutRoute {
	r := OutRoute{Stream: k.Stream, Group: group, StartAtEnd: k.Start != Beginning, PayloadField: k.PayloadField}
	if k.MaxAge != nil {
		r.MaxAge = *k.MaxAge
	}
	return r
}

// GroupName names the group of an out route. target is the route's topic or subject, or empty if each entry has its
// own. The name does not depend on the route's place in the file, so routes can be reordered.
func GroupName(typ, bridge, target string) string {
	if target == "" {
		return typ + ":" + bridge
	}
	return typ + ":" + bridge + ":" + target
}

// Checker collects what is wrong with an item. An argument called at is a route's path, such as "out.0.".
type Checker struct {
	Item config.Adapter
	errs []error
}

// Refuse adds an error at the line of a key.
func (c *Checker) Refuse(key, format string, args ...any) {
	c.errs = append(c.errs, c.Item.Errorf(key, format, args...))
}

// Err returns all that was refused, or nil.
func (c *Checker) Err() error { return errors.Join(c.errs...) }

// Name checks the bridge's name.
func (c *Checker) Name(name string) {
	if !plainName.MatchString(name) {
		c.Refuse("name", `expected a name of up to 64 letters, digits, ".", "-" and "_", as in name: plant, got %q`, name)
	}
}

// Stream checks a route's stream.
func (c *Checker) Stream(at, stream string) {
	if stream == "" || len(stream) > core.MaxNameSize {
		c.Refuse(at+"stream", "a route needs a stream, with a name of up to %d bytes", core.MaxNameSize)
	}
}

// Out checks an out route.
func (c *Checker) Out(at string, k OutKeys) {
	c.Stream(at, k.Stream)
	if k.MaxAge != nil && *k.MaxAge <= 0 {
		c.Refuse(at+"max_age", "expected a duration above zero; without the key, no entry is too old")
	}
}
