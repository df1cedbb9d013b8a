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
	breaksSize = 4
)

// fingerprint is what the bridge needs to recognise a message.
type fingerprint struct {
	topic, digest string
	// replayed is the retain flag. It marks a retained message that the remote sends for a new subscription.
	replayed bool
	// queued says that the message came at QoS 1. The remote queues such messages for the session.
	queued bool
	// breaks is how often that queue has lost messages, or may have.
	breaks uint32
}

func digestOf(payload []byte) string {
	sum := sha256.Sum256(payload)
	return string(sum[:digestSize])
}

// retained finds out whether a stream already has a replayed message. MQTT 3.1.1 clears the retain flag on a live
// message, so any live message may come again as a replay. Only its payload identifies it then.
//
// The tables are separate so that a flood of one-off topics cannot push out the topics that are known to be retained.
type retained struct {
	replays table // the digest of a topic's last replay, and perhaps superseded
	recent  table // the digests of its latest live messages, newest first
}

func newRetained(k *keys, capacity int) retained {
	return retained{table{k.stateKey("replay/"), capacity}, table{k.stateKey("recent/"), capacity}}
}

// superseded is a placeholder that follows a replay's digest once a later message has been stored.
var superseded = strings.Repeat("\x00", digestSize)

// history is a row of either table: digests, followed by a count of breaks. The count is as of the topic's last
// replay, or of its first message if there was no replay. A row of format 1 has no count.
type history struct {
	digests string
	breaks  uint32
}

func historyOf(row string) history {
	end := len(row) - len(row)%digestSize
	if len(row)-end != breaksSize {
		return history{digests: row}
	}
	return history{row[:end], binary.BigEndian.Uint32([]byte(row[end:]))}
}

func (h history) row() string {
	return string(binary.BigEndian.AppendUint32([]byte(h.digests), h.breaks))
}

// once calls store unless the message is a replay of one that the stream has, and
// remembers the message in the same step.
func (r retained) once(tx *broker.Tx, stream string, s fingerprint, store func() error) error {
	row := rowKey(stream, s.topic)
	replay, recent := historyOf(r.replays.get(tx, row)), historyOf(r.recent.get(tx, row))
	known := s.replayed && isKnown(s, replay, recent)
	if !known {
		if err := store(); err != nil {
			return err
		}
	}
	if !s.replayed {
		if recent.digests == "" {
			recent.breaks = s.breaks
		}
		r.recent.put(tx, row, history{withNewest(recent.digests, s.digest), recent.breaks}.row())
		if len(replay.digests) == digestSize {
			r.replays.put(tx, row, history{replay.digests + superseded, replay.breaks}.row())
		}
		return nil
	}
	last := latest(replay, recent)
	replay = history{s.digest, s.breaks}
	if !known && recent.digests != "" {
		r.recent.put(tx, row, replay.row()) // a new retained message supersedes all that came before it
	} else if known && s.digest != last {
		replay.digests += superseded
	}
	r.replays.put(tx, row, replay.row())
	return nil
}

// isKnown reports whether a replay would add nothing to the stream.
func isKnown(s fingerprint, replay, recent history) bool {
	breaks := replay.breaks
	if replay.digests == "" {
		breaks = recent.breaks
	}
	if s.queued && s.breaks == breaks { // a new message would have come live, before its replay
		return indexOfDigest(recent.digests, s.digest) >= 0 || strings.HasPrefix(replay.digests, s.digest)
	}
	return s.digest == latest(replay, recent)
}

// latest returns the digest of the topic's last entry. If that is unknown, the result equals no digest.
func latest(replay, recent history) string {
	if recent.digests != "" {
		return recent.digests[:digestSize]
	}
	return replay.digests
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
