package core

import (
	"math"
	"strconv"
	"strings"

	"github.com/weirmq/weir/core/internal/sorted"
)

// ID names an entry within its stream. IDs are ordered by Ms, then Seq. No
// entry has the zero ID.
type ID struct{ Ms, Seq uint64 }

// MaxID returns the greatest ID.
func MaxID() ID { return ID{math.MaxUint64, math.MaxUint64} }

// ParseID reads "ms-seq", or "ms" for sequence number 0.
func ParseID(text string) (id ID, err error) {
	ms, seq, both := strings.Cut(text, "-")
	if id.Ms, err = strconv.ParseUint(ms, 10, 64); err == nil && both {
		id.Seq, err = strconv.ParseUint(seq, 10, 64)
	}
	if err != nil {
		return ID{}, refusal{ErrInvalid, "an ID is two whole numbers with a dash between, such as 1700000000000-0"}
	}
	return id, nil
}

// String returns "ms-seq".
func (id ID) String() string { return string(id.AppendTo(make([]byte, 0, 41))) }

// AppendTo appends "ms-seq" to dst.
func (id ID) AppendTo(dst []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, id.Ms, 10), '-'), id.Seq, 10)
}

// Less reports whether id comes before other.
func (id ID) Less(other ID) bool { return id.key().Less(other.key()) }

// Compare returns -1, 0 or 1 as id comes before, is or comes after other.
func (id ID) Compare(other ID) int { return id.key().Compare(other.key()) }

// Next returns the ID just above, and false if there is none.
func (id ID) Next() (ID, bool) {
	if id.Seq < math.MaxUint64 {
		return ID{id.Ms, id.Seq + 1}, true
	}
	return ID{id.Ms + 1, 0}, id.Ms < math.MaxUint64
}

// Previous returns the ID just below, and false if there is none.
func (id ID) Previous() (ID, bool) {
	if id.Seq > 0 {
		return ID{id.Ms, id.Seq - 1}, true
	}
	return ID{id.Ms - 1, math.MaxUint64}, id.Ms > 0
}

func (id ID) key() sorted.Key { return sorted.Key(id) }
