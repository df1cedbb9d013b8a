package migrate

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirmq/weir/core"
)

// Weir's copy of an entry may be the only one left. So an import removes it only if
// Redis shows that a client has deleted or trimmed it, as opposed to Redis having gone
// back to older data.

const lossRemedy = ", so Weir may have the only copy of some of it; DEL it in Weir to follow Redis"

var (
	errWentBack = errors.New("it is gone, has gone back or was made anew in Redis" + lossRemedy)
	errReplaced = errors.New("it is gone or has gone back in Redis, which has restarted, changed its primary or had data replaced " +
		"since the last import" + lossRemedy)
	errReplacedMeanwhile = errors.New("Redis changed its primary or had data replaced during this run; run the import again") //nolint:staticcheck // a name
)

// replacing is the commands that can put older data in the place of a stream.
var replacing = []string{"flushall", "flushdb", "swapdb", "restore", "debug", "replicaof", "slaveof"}

// life returns a word that changes whenever the server may have gone back to older
// data. It ends in a slash.
func (s *server) life() (string, error) {
	var signs []string
	for _, section := range []struct {
		name string
		keys []string
	}{{"server", []string{"run_id"}}, {"replication", []string{"master_replid"}}, {"commandstats", replacing}} {
		fields, err := s.section(section.name)
		if err != nil {
			return "", err
		}
		for _, key := range section.keys {
			sign, _, _ := strings.Cut(cmp.Or(fields[key], fields["cmdstat_"+key]), ",")
			signs = append(signs, sign)
		}
	}
	return fmt.Sprintf("%.16x/", sha256.Sum256([]byte(strings.Join(signs, " ")))), nil
}

// behind reports whether h is an earlier state of a stream than other, which has counts
// from this server.
func (s *server) behind(h, other head) bool {
	return h.last.Less(other.last) || s.since(7, 0) && h.added < other.added
}

// overlap describes the entries of Weir's copy by what Redis has of them.
type overlap struct {
	kept, missing int64
	lastMissing   core.ID
	// later counts the entries that Redis has after Weir's last ID.
	later int64
	// returned says that Redis has an entry which an earlier import saw deleted.
	returned bool
}

// overlap fails with errWentBack if an ID has other fields in Redis.
func (p pair) overlap(stream string, want, have head) (o overlap, err error) {
	err = merge(p.redis.entries(stream, core.ID{}, want.last), p.weir.entries(stream, core.ID{}, have.last), func(theirs, ours *entry) error {
		switch {
		case theirs == nil:
			o.missing, o.lastMissing = o.missing+1, ours.id
		case have.last.Less(theirs.id):
			o.later++
		case ours == nil:
			o.returned = true
		case ours.is(theirs):
			o.kept++
		default:
			return errWentBack
		}
		return nil
	})
	return o, err
}

// checkLoss returns errWentBack if Redis may have lost entries that Weir has. Producers
// soon take its last ID and its count past Weir's again, but it then has more entries
// after Weir's last than its count has grown by.
func (p pair) checkLoss(stream string, want, have head) (overlap, error) {
	o, err := p.overlap(stream, want, have)
	if err == nil && o.missing > 0 && (o.returned || p.redis.behind(want, have) || p.redis.since(7, 0) && o.later > want.added-have.added) {
		err = errWentBack
	}
	return o, err
}

// follows is checkLoss, which it spares if Redis still has the entry with Weir's last ID.
func (p pair) follows(stream string, want, have head) error {
	if have.length == 0 {
		return nil
	}
	before, _ := have.last.Previous()
	theirs, theirErr := p.redis.entries(stream, before, have.last).peek()
	ours, ourErr := p.weir.entries(stream, before, have.last).peek()
	err := cmp.Or(theirErr, ourErr)
	if err == nil && (theirs == nil || ours == nil || !ours.is(theirs) || p.redis.behind(want, have)) {
		_, err = p.checkLoss(stream, want, have)
	}
	return err
}

// checkNewLife is checkLoss for a Redis whose life has changed since the last import.
// Whatever a loss could explain then counts as one.
func (p pair) checkNewLife(stream string, want, have head) error {
	if p.redis.behind(want, have) {
		return errWentBack
	}
	o, err := p.checkLoss(stream, want, have)
	if err != nil || o.missing == 0 {
		return err
	}
	// Clients may have gone on deleting during the comparison.
	if want, err = p.redis.head(stream); err != nil {
		return err
	}
	trimmed := o.lastMissing.Less(want.first)
	// Deletions of later entries would hide the loss of Weir's last ones.
	deleted := !want.maxDeleted.Less(o.lastMissing) && (o.lastMissing != have.last || want.maxDeleted == have.last)
	if !p.redis.since(7, 0) || o.kept == 0 || !trimmed && !deleted {
		return errWentBack
	}
	return nil
}

// groupsWentBack reports whether a group that was imported is gone or has an earlier cursor.
func groupsWentBack(imported []string, want, have head) bool {
	cursors := map[string]core.ID{}
	for _, g := range want.groups {
		cursors[g.name] = g.cursor
	}
	return slices.ContainsFunc(have.groups, func(g group) bool {
		cursor, there := cursors[g.name]
		return (!there || cursor.Less(g.cursor)) && slices.Contains(imported, g.name)
	})
}

// checkSource refuses a stream that was imported before, if following Redis could lose some of it.
func (im *importer) checkSource(p pair, j *job) error {
	have, err := p.weir.head(j.name)
	switch {
	case err != nil:
	case strings.HasPrefix(j.facts.token, im.life) && !im.gone[j]:
		err = p.follows(j.name, j.head, have)
	case strings.HasPrefix(j.facts.token, im.life):
		if have.length > 0 {
			err = errWentBack
		}
	case im.gone[j] || groupsWentBack(j.facts.groups, j.head, have):
		err = errReplaced
	default:
		if err = p.checkNewLife(j.name, j.head, have); errors.Is(err, errWentBack) {
			err = errReplaced
		}
	}
	return err
}

// confirmSource comes before a pass removes anything. Redis may have gone back while
// the pass was reading it, and what was missing then proves nothing.
func (m *mirror) confirmSource() error {
	now, err := m.redis.head(m.stream)
	if err != nil {
		return err
	} else if m.redis.behind(now, m.want) {
		return errWentBack
	}
	life, err := m.redis.life()
	if err == nil && !strings.HasPrefix(m.token, life) {
		err = errReplacedMeanwhile
	}
	return err
}
