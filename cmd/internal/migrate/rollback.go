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
// Redis shows that a client removed it. The checks in this file tell such a removal from a
// rollback, in which Redis goes back to older data.

const lossRemedy = ", so Weir may have the only copy of some of it; DEL it in Weir to follow Redis"

var (
	errRolledBack = errors.New("it has gone back to an earlier state in Redis" + lossRemedy)
	errReplaced   = errors.New("it is gone or has gone back in Redis, which has restarted, changed its primary or had data replaced or evicted " +
		"since the last import" + lossRemedy)
	errReplacedMeanwhile = errors.New("Redis changed its primary or had data replaced or evicted during this run; run the import again") //nolint:staticcheck // a name
)

// replacingCommands can replace a stream with older data.
var replacingCommands = []string{"flushall", "flushdb", "swapdb", "restore", "debug", "replicaof", "slaveof"}

// epoch returns a string that changes whenever the server may have rolled back. Its form is "HASH/EVICTED KEYS/".
func (s *server) epoch() (string, error) {
	var indicators []string
	for _, section := range []struct {
		name string
		keys []string
	}{{"server", []string{"run_id"}}, {"replication", []string{"master_replid"}}, {"memory", []string{"maxmemory_policy"}}, {"commandstats", replacingCommands}} {
		fields, err := s.section(section.name)
		if err != nil {
			return "", err
		}
		for _, key := range section.keys {
			indicator, _, _ := strings.Cut(cmp.Or(fields[key], fields["cmdstat_"+key]), ",")
			indicators = append(indicators, indicator)
		}
	}
	stats, err := s.section("stats")
	return fmt.Sprintf("%.16x/%s/", sha256.Sum256([]byte(strings.Join(indicators, " "))), stats["evicted_keys"]), err
}

// sameEpoch reports whether token was made in epoch, for the stream that h describes. Under a volatile policy, it
// ignores evictions for a stream that has no expiry.
func (s *server) sameEpoch(token, epoch string, h metadata) bool {
	if h.expires.at == 0 && strings.HasPrefix(s.info["maxmemory_policy"], "volatile-") {
		epoch, _, _ = strings.Cut(epoch, "/")
	}
	return strings.HasPrefix(token, epoch)
}

// confirmEpoch returns errReplacedMeanwhile if the server's epoch has changed since token was made.
func (s *server) confirmEpoch(token string, h metadata) error {
	epoch, err := s.epoch()
	if err == nil && !s.sameEpoch(token, epoch, h) {
		err = errReplacedMeanwhile
	}
	return err
}

// isBehind reports whether h is an earlier state of a stream than other. The counts of both must come from this
// server.
func (s *server) isBehind(h, other metadata) bool {
	return h.last.Less(other.last) || s.atLeast(7, 0) && h.added < other.added
}

// comparison counts the entries of Weir's copy that Redis still has (kept) and lacks (missing).
type comparison struct {
	kept, missing int64
	lastMissing   core.ID
	// later counts the entries that Redis has after Weir's last ID.
	later int64
	// returned says that Redis has an entry which an earlier import saw deleted.
	reappeared bool
	// differs says that an ID has other fields in Redis.
	differs bool
}

func (p pair) compareEntries(stream string, want, have metadata) (o comparison, err error) {
	err = merge(p.redis.entries(stream, core.ID{}, want.last), p.weir.entries(stream, core.ID{}, have.last), func(inRedis, inWeir *entry) error {
		switch {
		case inRedis == nil:
			o.missing, o.lastMissing = o.missing+1, inWeir.id
		case have.last.Less(inRedis.id):
			o.later++
		case inWeir == nil:
			o.reappeared = true
		case inWeir.equal(inRedis):
			o.kept++
		default:
			o.differs = true
		}
		return nil
	})
	return o, err
}

// checkSameEpoch applies while Redis's epoch is unchanged, so only clients can have removed entries. It returns
// errRolledBack if a client has replaced the stream with an earlier state.
func (p pair) checkSameEpoch(stream string, want, have metadata) error {
	if !want.last.Less(have.last) {
		return nil
	}
	o, err := p.compareEntries(stream, want, have)
	if err == nil && !o.differs && o.kept > 0 && want.last.Less(o.lastMissing) {
		return errRolledBack
	}
	return err
}

// checkNewEpoch applies once Redis's epoch has changed since the last import. It returns errReplaced if a rollback
// could explain what Redis lacks.
func (p pair) checkNewEpoch(stream string, want, have metadata) error {
	if p.redis.isBehind(want, have) {
		return errReplaced
	}
	o, err := p.compareEntries(stream, want, have)
	if err != nil || !o.differs && o.missing == 0 {
		return err
	}
	// After a rollback, new entries soon take Redis's last ID and entries-added past Weir's again. Redis then has
	// more entries after Weir's last ID than the growth of entries-added explains.
	if o.differs || o.reappeared || o.later > want.added-have.added {
		return errReplaced
	}
	// Clients may have gone on deleting during the comparison.
	if want, err = p.redis.metadata(stream); err != nil {
		return err
	}
	trimmed := o.lastMissing.Less(want.first)
	// Deletions of later entries would hide the loss of Weir's last ones.
	deleted := !want.maxDeleted.Less(o.lastMissing) && (o.lastMissing != have.last || want.maxDeleted == have.last)
	if !p.redis.atLeast(7, 0) || o.kept == 0 || !trimmed && !deleted {
		return errReplaced
	}
	return nil
}

// groupsRolledBack reports whether a group that was imported is gone or has an earlier cursor.
func groupsRolledBack(imported []string, want, have metadata) bool {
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
	have, err := p.weir.metadata(j.name)
	j.imported = have
	switch sameEpoch := p.redis.sameEpoch(j.inspection.token, im.epoch, have); {
	case err != nil || sameEpoch && im.gone[j]:
		return err
	case sameEpoch:
		return p.checkSameEpoch(j.name, j.metadata, have)
	case im.gone[j] || groupsRolledBack(j.inspection.groups, j.metadata, have):
		return errReplaced
	}
	return p.checkNewEpoch(j.name, j.metadata, have)
}

// confirmSource must succeed before a pass removes anything. Redis may have rolled back while the pass was
// reading, and a missing entry then does not prove a deletion.
func (p *pass) confirmSource() error {
	now, err := p.redis.metadata(p.stream)
	if err != nil {
		return err
	}
	// An XDEL would have raised the greatest deleted ID, and a trim the first ID.
	unexplained := p.redis.atLeast(7, 0) && now.length > 0 && now.first.Less(p.missing) && now.maxDeleted.Less(p.missing)
	if unexplained || p.redis.isBehind(now, p.want) {
		return errRolledBack
	}
	return p.redis.confirmEpoch(p.token, p.have)
}
