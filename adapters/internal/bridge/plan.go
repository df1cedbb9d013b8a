package bridge

import (
	"strings"

	"github.com/weirmq/weir/config"
)

// Earlier returns the valid bridges of item's type that come before it in the file. So only the last of two
// conflicting items reports the conflict.
func Earlier[K any](cfg *config.Config, item config.Adapter, decode func(config.Adapter) (K, error)) (earlier []K) {
	before := cfg.Adapters
	for i, other := range cfg.Adapters {
		if other == item { // the last match, since one item may be listed twice
			before = cfg.Adapters[:i]
		}
	}
	for _, other := range before {
		if strings.EqualFold(other.Type, item.Type) {
			if k, err := decode(other); err == nil {
				earlier = append(earlier, k)
			}
		}
	}
	return earlier
}

// Plan describes a bridge in terms that do not depend on its protocol.
type Plan struct {
	Name, Address string
	In, Out       []PlannedRoute
}

// PlannedRoute connects a stream with a Topic of the remote's. For an in route, Topic is a filter. For an out route it
// is the target as in GroupName, or empty if each entry has its own.
type PlannedRoute struct {
	Stream, Topic string
	// Note, if not empty, stands for Topic in an error.
	Note string
}

// CheckSiblings refuses a bridge that has the name of an earlier one, since they would share groups and state. It also
// refuses a bridge that closes a loop. match says whether a filter matches a topic.
func CheckSiblings[K interface{ Plan() *Plan }](item config.Adapter, k K, earlier []K, match func(filter, topic string) bool) error {
	own := k.Plan()
	var plans []*Plan
	for _, sibling := range earlier {
		other := sibling.Plan()
		if other.Name == own.Name {
			return item.Errorf("name", "another %s is called %q", strings.ToLower(item.Type), own.Name)
		}
		plans = append(plans, other)
	}
	return checkLoops(item, own, findHops(append(plans, own), match))
}
