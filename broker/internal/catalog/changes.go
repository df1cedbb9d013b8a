package catalog

import (
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

// mostLoggedUsers is how many users a reload names in the log. A password file may have 100,000.
const mostLoggedUsers = 100

// LogSettings logs each key of a retention or policy that a configuration has changed.
func LogSettings(logger *slog.Logger, result core.Configured) {
	for _, r := range result.Retentions {
		for _, c := range settings.Retention.Changes(&r.Old, &r.New) {
			logger.Info("the configuration changed a retention", "stream", r.Stream, "key", c.Key, "from", c.From, "to", c.To)
		}
	}
	for _, p := range result.Policies {
		for _, c := range settings.Policy.Changes(&p.Old, &p.New) {
			logger.Info("the configuration changed a policy", "stream", p.Stream, "group", p.Group, "key", c.Key, "from", c.From, "to", c.To)
		}
	}
	for _, conflict := range result.Conflicts {
		logger.Error("the configuration conflicts with what a client has set, which stays in force", "conflict", conflict)
	}
}

// LogDifferences logs the streams, subjects, groups and users in which two configurations differ.
func LogDifferences(logger *slog.Logger, former, next *config.Config) {
	eachPair(former.Streams, next.Streams, func(s *config.Stream) string { return s.Name }, func(name string, old, now *config.Stream) {
		if old == nil || now == nil {
			logger.Info(fmt.Sprintf("the configuration %s a stream", declares(now != nil)), "stream", name)
		}
		old, now = orZero(old), orZero(now)
		if !slices.Equal(old.Subjects, now.Subjects) {
			logger.Info("the configuration changed a stream's subjects", "stream", name, "from", old.Subjects, "to", now.Subjects)
		}
		eachPair(old.Groups, now.Groups, func(g *config.Group) string { return g.Name }, func(group string, old, now *config.Group) {
			if old == nil || now == nil {
				logger.Info(fmt.Sprintf("the configuration %s a group", declares(now != nil)), "stream", name, "group", group)
			}
		})
	})
	changed := 0
	before, after := slices.Collect(config.Accounts(former.Users)), slices.Collect(config.Accounts(next.Users))
	eachPair(before, after, func(u *config.User) string { return u.Name }, func(name string, old, now *config.User) {
		if reflect.DeepEqual(old, now) {
			return
		}
		switch changed++; {
		case changed > mostLoggedUsers:
		case old == nil:
			logger.Info("the configuration added a user", "user", name)
		case now == nil:
			logger.Info("the configuration removed a user", "user", name)
		default:
			logger.Info("the configuration changed a user", "user", name)
		}
	})
	if changed > mostLoggedUsers {
		logger.Info("the configuration added, changed or removed more users", "users", changed-mostLoggedUsers)
	}
}

func declares(now bool) string {
	if now {
		return "now declares"
	}
	return "no longer declares"
}

func orZero[T any](value *T) *T {
	if value == nil {
		return new(T)
	}
	return value
}

// eachPair visits the items of two lists by name, with nil for one that a list lacks.
func eachPair[T any](former, next []T, nameOf func(*T) string, visit func(name string, old, now *T)) {
	pairs := map[string][2]*T{}
	for side, list := range [][]T{former, next} {
		for i := range list {
			pair := pairs[nameOf(&list[i])]
			pair[side] = &list[i]
			pairs[nameOf(&list[i])] = pair
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		visit(name, pairs[name][0], pairs[name][1])
	}
}
