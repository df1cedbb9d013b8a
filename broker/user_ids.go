package broker

import (
	"math"

	"github.com/weirmq/weir/core"
)

// MayGiveID is for an append with an ID of the client's choice. One in the last millisecond needs
// Manage, since it could leave the stream's other writers without IDs. Any lower one leaves them 2^64.
func (u *User) MayGiveID(stream string, id core.ID) error {
	if id.Ms < math.MaxUint64 || u.Has(Manage, stream) {
		return nil
	}
	return u.deny("use up the IDs of stream %.200q", stream)
}
