package mqttbridge

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/weirmq/weir/broker"
)

const (
	// rememberedTopics bounds each of a bridge's two tables, in pairs of stream and topic.
	rememberedTopics = 100_000
	// recentPayloads is how many of a topic's latest distinct payloads are remembered.
	recentPayloads = 4

	digestSize = 8
	rowKeySize = 12
)

// sighting is what recognising a message takes.
type sighting struct {
	topic, digest string
	// replayed is the retain flag, which marks what is sent for a new subscription.
	replayed bool
	// unbroken says that the remote queued messages like this one while the bridge
	// was away, so that a new one would have arrived live before its replay.
	unbroken bool
}

func digestOf(payload []byte) string {
	sum := sha256.Sum256(payload)
	return string(sum[:digestSize])
}

// retained tells a replayed message that a stream already has from one that it
// lacks. MQTT 3.1.1 clears the retain flag on a live message, so any of those
// may come again as a replay, and only its payload can give it away.
//
// The tables are separate so that a flood of one-off topics cannot push out the
// topics that are known to be retained.
type retained struct {
	replays table // the digest of a topic's last replay
	recent  table // the digests of its latest live messages, newest first
}

func newRetained(k *keys, capacity int) retained {
	return retained{table{k.stateKey("replay/"), capacity}, table{k.stateKey("recent/"), capacity}}
}

// once calls store unless the message is a replay of one that the stream has, and
// remembers the message in the same step.
func (r retained) once(tx *broker.Tx, stream string, s sighting, store func() error) error {
	row := rowKey(stream, s.topic)
	recent := r.recent.get(tx, row)
	age := indexOfDigest(recent, s.digest)
	known := s.replayed && (age == 0 || age > 0 && s.unbroken || r.replays.get(tx, row) == s.digest)
	if !known {
		if err := store(); err != nil {
			return err
		}
	}
	switch {
	case !s.replayed:
		r.recent.put(tx, row, withNewest(recent, s.digest))
	case known:
		r.replays.put(tx, row, s.digest)
	default:
		// A new retained message supersedes all that came before it.
		if r.replays.put(tx, row, s.digest); recent != "" {
			r.recent.put(tx, row, s.digest)
		}
	}
	return nil
}

func rowKey(stream, topic string) string {
	var buffer [128]byte
	sum := sha256.Sum256(append(append(binary.AppendUvarint(buffer[:0], uint64(len(stream))), stream...), topic...))
	return string(sum[:rowKeySize])
}

func indexOfDigest(digests, digest string) int {
	for i := 0; i < len(digests); i += digestSize {
		if strings.HasPrefix(digests[i:], digest) {
			return i / digestSize
		}
	}
	return -1
}

func withNewest(digests, digest string) string {
	list := []byte(digest + digests)
	if i := indexOfDigest(digests, digest); i >= 0 {
		list = slices.Delete(list, (i+1)*digestSize, (i+2)*digestSize)
	}
	return string(list[:min(len(list), recentPayloads*digestSize)])
}
