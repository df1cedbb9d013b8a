package access

import (
	"iter"
	"maps"

	"github.com/weirmq/weir/broker/internal/pubsub"
)

// UserSet tells whether all of many users may receive a message. If their rights allow that whatever their names,
// its cost does not grow with their number. The zero value is empty. It is not safe for concurrent use.
type UserSet struct {
	counts map[*User]int
	// samples has a user without a name for the role of each member, as the roles were in asOf.
	samples map[*role]*User
	users   *Users // nil while all members are nil
	asOf    *accounts
}

// Empty reports whether every Add has been undone.
func (s *UserSet) Empty() bool { return len(s.counts) == 0 }

// Add may be called several times with one user.
func (s *UserSet) Add(u *User) {
	if s.Empty() {
		*s = UserSet{counts: map[*User]int{}, samples: map[*role]*User{}}
	}
	if s.users == nil && u != nil {
		s.users, s.asOf = u.users, u.users.accounts.Load()
	}
	s.counts[u]++
	s.addSample(u)
}

func (s *UserSet) addSample(u *User) {
	if u == nil { // it has every right
		return
	}
	if r := u.role(); s.samples[r] == nil {
		s.samples[r] = new(User)
		s.samples[r].granted.Store(r)
	}
}

// Remove undoes one Add.
func (s *UserSet) Remove(u *User) {
	if s.counts[u]--; s.counts[u] == 0 {
		delete(s.counts, u)
	}
}

// AllHear reports whether HearsOffer is true for every member.
func (s *UserSet) AllHear(o *pubsub.Offer) bool {
	if s.users == nil {
		return true
	}
	if now := s.users.accounts.Load(); now != s.asOf {
		s.asOf, s.samples = now, map[*role]*User{}
		for u := range s.counts {
			s.addSample(u)
		}
	}
	return allHear(maps.Values(s.samples), o) || allHear(maps.Keys(s.counts), o)
}

func allHear(users iter.Seq[*User], o *pubsub.Offer) bool {
	for u := range users {
		if !u.HearsOffer(o) {
			return false
		}
	}
	return true
}
