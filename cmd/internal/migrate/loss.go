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
// Redis shows that a client has removed it, as opposed to Redis having gone
// back to older data.

const lossRemedy = ", so Weir may have the only copy of some of it; DEL it in Weir to follow Redis"

var (
	errWentBack = errors.New("it has gone back to an earlier state in Redis" + lossRemedy)
	errReplaced = errors.New("it is gone or has gone back in Redis, which has restarted, changed its primary or had data replaced or evicted " +
		"since the last import" + lossRemedy)
	errReplacedMeanwhile = errors.New("Redis changed its primary or had data replaced or evicted during this run; run the import again") //nolint:staticcheck // a name
)

// replacing is the commands that can put older data in the place of a stream.
var replacing = []string{"flushall", "flushdb", "swapdb", "restore", "debug", "replicaof", "slaveof"}

// life returns a word that changes whenever the server may have gone back to older
// data. It has two parts that end in a slash, and the second counts evictions.
func (s *server) life() (string, error) {
	var signs []string
	for _, section := range []struct {
		name string
		keys []string
	}{{"server", []string{"run_id"}}, {"replication", []string{"master_replid"}}, {"memory", []string{"maxmemory_policy"}}, {"commandstats", replacing}} {
		fields, err := s.section(section.name)
		if err != nil {
			return "", err
		}
		for _, key := range section.keys {
			sign, _, _ := strings.Cut(cmp.Or(fields[key], fields["cmdstat_"+key]), ",")
			signs = append(signs, sign)
		}
	}
	stats, err := s.section("stats")
	return fmt.Sprintf("%.16x/%s/", sha256.Sum256([]byte(strings.Join(signs, " "))), stats["evicted_keys"]), err
}

// sameLife reports whether token was made in that life, as far as the stream with the head h
// is concerned. A volatile policy evicts only keys that expire.
func (s *server) sameLife(token, life string, h head) bool {
	if h.expires.at == 0 && strings.HasPrefix(s.info["maxmemory_policy"], "volatile-") {
		life, _, _ = strings.Cut(life, "/")
	}
	return strings.HasPrefix(token, life)
}

// confirmLife returns errReplacedMeanwhile unless sameLife holds now.
func (s *server) confirmLife(token string, h head) error {
	life, err := s.life()
	if err == nil && !s.sameLife(token, life, h) {
		err = errReplacedMeanwhile
	}
	return err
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
	// differs says that an ID has other fields in Redis.
	differs bool
}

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
			o.differs = true
		}
		return nil
	})
	return o, err
}

// checkSameLife is for a Redis whose life has not changed, so that only its clients can have
// removed anything. It returns errWentBack if they have put an earlier state in the stream's place.
func (p pair) checkSameLife(stream string, want, have head) error {
	if !want.last.Less(have.last) {
		return nil
	}
	o, err := p.overlap(stream, want, have)
	if err == nil && !o.differs && o.kept > 0 && want.last.Less(o.lastMissing) {
		return errWentBack
	}
	return err
}

// checkNewLife is for a Redis whose life has changed since the last import. It returns
// errReplaced if a loss could explain what Redis lacks.
func (p pair) checkNewLife(stream string, want, have head) error {
	if p.redis.behind(want, have) {
		return errReplaced
	}
	o, err := p.overlap(stream, want, have)
	if err != nil || !o.differs && o.missing == 0 {
		return err
	}
	// Producers soon take Redis's last ID and count past Weir's again, but it then has
	// more entries after Weir's last than its count has grown by.
	if o.differs || o.returned || o.later > want.added-have.added {
		return errReplaced
	}
	// Clients may have gone on deleting during the comparison.
	if want, err = p.redis.head(stream); err != nil {
		return err
	}
	trimmed := o.lastMissing.Less(want.first)
	// Deletions of later entries would hide the loss of Weir's last ones.
	deleted := !want.maxDeleted.Less(o.lastMissing) && (o.lastMissing != have.last || want.maxDeleted == have.last)
	if !p.redis.since(7, 0) || o.kept == 0 || !trimmed && !deleted {
		return errReplaced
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
	j.imported = have
	switch sameLife := p.redis.sameLife(j.facts.token, im.life, have); {
	case err != nil || sameLife && im.gone[j]:
		return err
	case sameLife:
		return p.checkSameLife(j.name, j.head, have)
	case im.gone[j] || groupsWentBack(j.facts.groups, j.head, have):
		return errReplaced
	}
	return p.checkNewLife(j.name, j.head, have)
}

// confirmSource comes before a pass removes anything. Redis may have gone back while
// the pass was reading it, and what was missing then proves nothing.
func (m *mirror) confirmSource() error {
	now, err := m.redis.head(m.stream)
	if err != nil {
		return err
	}
	// A client's XDEL raises the greatest deleted ID, and its trim the first ID.
	unexplained := m.redis.since(7, 0) && now.length > 0 && now.first.Less(m.missing) && now.maxDeleted.Less(m.missing)
	if unexplained || m.redis.behind(now, m.want) {
		return errWentBack
	}
	return m.redis.confirmLife(m.token, m.have)
}
