package access

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/placeholder"
)

// role is the rights of one item of `users`, which all users of a password file share. It does not change.
type role struct {
	config.User       // without credentials
	personal     bool // it is no admin's, and a pattern or filter has a placeholder
	onlyMonitors bool
}

var everything = &role{User: config.User{Admin: true}}

func newRole(u config.User) *role {
	r := &role{User: config.User{Admin: u.Admin, Monitor: u.Monitor, PasswordFile: u.PasswordFile, Streams: u.Streams, Subjects: u.Subjects}}
	s := u.Streams
	rights := slices.Concat(s.Read, s.Consume, s.Write, s.Manage, u.Subjects.Read, u.Subjects.Write)
	r.personal = !u.Admin && slices.ContainsFunc(rights, placeholder.In)
	r.onlyMonitors = u.Monitor && !u.Admin && len(rights) == 0
	return r
}

// ownRights is a role with its placeholders filled in for one client.
type ownRights struct {
	config.User
	from *role
	// leftOut says why a pattern or filter does not apply, or is nil if all do. It prefers any cause to a missing value.
	leftOut error
}

func (r *role) fill(v placeholder.Values) *ownRights {
	own := &ownRights{User: r.User, from: r}
	each := func(fill func(string) (string, error), lists ...*[]string) {
		for _, list := range lists {
			given := *list
			*list = nil
			for _, text := range given {
				if filled, err := fill(text); err == nil {
					*list = append(*list, filled)
				} else if own.unfit() == nil {
					own.leftOut = fmt.Errorf("%q does not apply: %w", text, err)
				}
			}
		}
	}
	each(v.Pattern, &own.Streams.Read, &own.Streams.Consume, &own.Streams.Write, &own.Streams.Manage)
	each(v.Filter, &own.Subjects.Read, &own.Subjects.Write)
	return own
}

// unfit returns leftOut, unless that is only for want of a value.
func (own *ownRights) unfit() error {
	if errors.Is(own.leftOut, placeholder.ErrMissing) {
		return nil
	}
	return own.leftOut
}

// LogUnfitNames logs one line for each item of `users` in whose rights some names cannot stand for {user}.
func LogUnfitNames(logger *slog.Logger, all []config.User) {
	for _, item := range all {
		r := newRole(item)
		if !r.personal {
			continue
		}
		var first []any
		count := 0
		for u := range config.Accounts([]config.User{item}) {
			if err := r.fill(placeholder.Values{User: u.Name}).unfit(); err != nil {
				if count++; count == 1 {
					first = []any{"first", u.Name, "reason", err}
				}
			}
		}
		if count > 0 {
			logger.With("users", count).Warn("some users lack a right because of their names", first...)
		}
	}
}
