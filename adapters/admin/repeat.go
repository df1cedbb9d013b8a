package admin

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const (
	// changeHeader has a value that the console makes up for each change. A browser sends a request again by itself if
	// a reused connection ends before the answer, and the header tells that from a new request.
	changeHeader = "X-Weir-Change"

	mostKeptAnswers = 256
	maxKeptAnswer   = 64 << 10
)

var errAnswerNotKept = refuse(http.StatusInternalServerError, codeInternal, "this request was made before, and its answer was too large to keep")

// recentChanges has the outcomes of the latest requests with a changeHeader, oldest first.
type recentChanges struct {
	mu      sync.Mutex
	changes []*change
}

type change struct {
	key    [sha256.Size]byte
	once   sync.Once
	answer any
	err    error
}

func (c *recentChanges) findOrAdd(key [sha256.Size]byte) *change {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.changes, func(old *change) bool { return old.key == key }); i >= 0 {
		return c.changes[i]
	}
	if len(c.changes) == mostKeptAnswers {
		c.changes = slices.Delete(c.changes, 0, 1)
	}
	c.changes = append(c.changes, &change{key: key})
	return c.changes[len(c.changes)-1]
}

// runOnce runs the route, unless the user has already sent this change of a stream or group. Then it waits for the
// outcome of that request, and returns it.
func (r *request) runOnce(rt *route) (answer any, err error) {
	id := r.http.Header.Get(changeHeader)
	if id == "" || rt.method == http.MethodGet || !strings.HasPrefix(rt.path, streamPath) {
		return rt.run(r)
	}
	c, first := r.recent.findOrAdd(sha256.Sum256(fmt.Appendf(nil, "%q %q %s %s", r.user.Name(), id, rt.method, r.path()))), false
	c.once.Do(func() {
		first, c.err = true, errAnswerNotKept
		if answer, err = rt.run(r); err != nil {
			c.err = err
		} else if text, err := json.Marshal(answer); err == nil && len(text) <= maxKeptAnswer {
			c.answer, c.err = json.RawMessage(text), nil
		}
	})
	if first {
		return answer, err
	}
	return c.answer, c.err
}
