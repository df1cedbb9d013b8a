package jetstream

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/replica"
)

// check refuses a configuration that no stream can have.
func (c *streamConfig) check() error {
	switch {
	case !slices.Contains([]string{"", byLimits, byInterest, asWorkQueue}, c.Retention) || !slices.Contains([]string{"", discardOld, discardNew}, c.Discard):
		return badJSON.with("invalid JSON: the retention or discard policy is unknown")
	case !slices.Contains([]string{"", onDisk, inMemory}, c.Storage) || !slices.Contains([]string{"", uncompressed, compressed}, c.Compression):
		return badJSON.with("invalid JSON: the storage type or compression is unknown")
	case c.Replicas < 0:
		return &apiError{400, 10133, "replicas count cannot be negative"}
	case c.MaxAge < 0 || c.Duplicates < 0:
		return badStream.with("max age and duplicates window can not be negative")
	case c.MaxAge > 0 && c.Duplicates > c.MaxAge:
		return badStream.with("duplicates window can not be larger then max age")
	case seconds(c.Duplicates) > core.MaxIdempotencySeconds:
		return badStream.unsupported("a duplicate_window above 24h")
	case c.DenyPurge && c.AllowRollup:
		return badStream.with("roll-ups require the purge permission")
	case c.DiscardPerSubject && c.MaxMsgsPerSubject <= 0:
		return badStream.with("discard new per subject requires max msgs per subject > 0")
	case c.MarkerTTL != 0 && (c.MarkerTTL < time.Second || c.MarkerTTL > maxTTL):
		return badStream.with("subject delete marker TTL must be at least 1 second, and at most 3650 days")
	case c.FirstSequence > core.MaxFirstOrdinal:
		return badStream.with("first_seq may be at most %d", uint64(core.MaxFirstOrdinal))
	case len(slices.Compact(slices.Sorted(slices.Values(c.Subjects)))) < len(c.Subjects):
		return badStream.with("duplicate subjects detected")
	case !c.NoAck && slices.ContainsFunc(c.Subjects, capturesAPI):
		return badStream.with("subjects that overlap with the JetStream API require no-ack to be true")
	}
	return nil
}

// capturesAPI reports whether a stream with the filter would answer what is meant for JetStream. Advisories are not.
func capturesAPI(filter string) bool {
	return filter == ">" || strings.HasPrefix(filter, "$JS.") && !strings.HasPrefix(filter, "$JS.EVENT.")
}

// checkChange refuses settings that cannot follow the present ones, which are zero for a new stream. What a stream
// already has is accepted, even if broker.yaml set it or the cluster has shrunk since. copies is from request.copies.
func (n *streamNote) checkChange(user *broker.User, present *streamConfig, copies int) error {
	const cannot = "stream configuration update can not "
	switch c, exists := &n.Config, present.Name != ""; {
	case c.Replicas > max(copies, present.Replicas):
		return tooManyReplicas(c.Replicas, copies)
	case c.DiscardPerSubject && c.Discard != discardNew && (!present.DiscardPerSubject || present.Discard == discardNew):
		return badStream.with("discard new per subject requires discard new policy to be set")
	case c.Sealed && !exists:
		return badStream.with("stream configuration for create can not be sealed")
	case exists && n.Native && (c.Retention == asWorkQueue) != (present.Retention == asWorkQueue):
		return badStream.with(cannot + "change retention policy to/from workqueue")
	case exists && n.Native && c.Storage != present.Storage:
		return badStream.with(cannot + "change storage type")
	case present.Sealed && !c.Sealed:
		return badStream.with(cannot + "unseal a sealed stream")
	case present.DenyDelete && !c.DenyDelete || present.DenyPurge && !c.DenyPurge:
		return badStream.with(cannot + "cancel deny message deletes or deny purge")
	case present.AllowTTL && !c.AllowTTL:
		return badStream.with("message TTL status can not be disabled")
	}
	return n.Config.Republish.checkChange(user, n.Config.Subjects, &present.Republish)
}

// copies returns how many nodes keep each stream. It must be called outside a Tx.
func (r *request) copies() (n int) {
	if cluster := r.b.Cluster(); cluster != nil {
		for _, member := range cluster.Status().Members {
			if member.Role != replica.Outsider {
				n++
			}
		}
	}
	return cmp.Or(n, 1)
}

func tooManyReplicas(asked, copies int) error {
	if copies == 1 {
		return errorKind{500, 10074}.with("replicas > 1 not supported in non-clustered mode: Weir is a single node, and keeps one copy")
	}
	return errorKind{400, 10005}.with("no suitable peers for placement: num_replicas is %d, and Weir keeps one copy on each of its %d nodes", asked, copies)
}
