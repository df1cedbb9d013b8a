package diagnosis

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/subject"
)

const (
	// subjectSlots is how many subjects are remembered at most, and longestSubject the bytes of each.
	subjectSlots   = 256
	longestSubject = 1024
	// mostSubjects is how many subjects a Report has.
	mostSubjects = 10
	// subjectMemory is how long a subject is reported after its last message.
	subjectMemory = 10 * minute
)

// Unheard remembers subjects whose messages were neither stored nor received. A subject may displace another.
// The zero value is ready to use.
type Unheard struct {
	slots [subjectSlots]struct {
		subject   []byte
		count, at int64
	}
}

// Add notes a message. It leaves out inboxes and system subjects, which no stream should capture.
func (u *Unheard) Add(now int64, subject string) {
	if len(subject) > longestSubject || strings.HasPrefix(subject, "_INBOX.") || strings.HasPrefix(subject, "$") {
		return
	}
	slot := &u.slots[maphash.String(seed, subject)%subjectSlots]
	if string(slot.subject) != subject || now-slot.at > subjectMemory {
		slot.subject, slot.count = append(slot.subject[:0], subject...), 0
	}
	slot.count, slot.at = slot.count+1, now
}

// literal reports whether a subject can be given to --subjects as it is, and then matches only itself.
func literal(name string) bool {
	return copyable(name) && subject.CheckFilter(name) == nil && name[0] != '-' && !strings.ContainsAny(name, `*>,"`)
}

// Subjects applies the rule for the busiest of the recent subjects that pick accepts. captures returns the filters
// of a stream, and whether it exists.
func (r *Report) Subjects(now int64, u *Unheard, pick func(subject string) bool, captures func(stream string) ([]string, bool)) {
	var found []Finding
	for _, slot := range &u.slots {
		if slot.count > 0 && now-slot.at <= subjectMemory && pick(string(slot.subject)) {
			found = append(found, Finding{Name: string(slot.subject), Count: slot.count, At: slot.at})
		}
	}
	slices.SortFunc(found, func(a, b Finding) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
	for _, f := range found[:min(len(found), mostSubjects)] {
		f.Next = "To keep such messages, create a stream that captures the subject."
		stream, _, _ := strings.Cut(f.Name, ".")
		filters, exists := captures(stream)
		verb := "stream create"
		if exists {
			verb, f.Next = "stream edit", fmt.Sprintf("To keep such messages, add the subject to stream %.80q, or create a stream that captures it.", stream)
		}
		list := strings.Join(append(filters, f.Name), ",")
		if literal(f.Name) && copyable(list) && strings.Count(list, ",") == len(filters) && !strings.Contains(list, `"`) {
			f.Command = command(verb, stream) + " --subjects " + shellWord(list)
		}
		r.add(uncaptured, Info, f, "No stream captures %.80q and nobody was subscribed, so %s went nowhere. The last came %s ago.",
			f.Name, counted(f.Count, "message"), duration(now-f.At))
	}
}
