package shard

import (
	"maps"
	"sync"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/diagnosis"
	"github.com/weirmq/weir/core"
)

const (
	// groupsAtOnce is how many groups are sampled or examined in one hold of the shard's lock.
	groupsAtOnce = 256
	// samplingShare is the inverse of the most of one core that sampling takes. Rounds become rarer to keep to it, down
	// to one every longestRound.
	samplingShare = 50
	longestRound  = 15 * time.Second
)

// sampler keeps the History of a shard that serves.
type sampler struct {
	// round is held during a round of samples. It is taken before Shard.mu.
	round   sync.Mutex
	history diagnosis.History
	begun   bool // the first round has been taken; guarded by round

	// These are guarded by Shard.mu.
	changed map[string]struct{} // the streams for the next round; nil until Activate
	latest  string              // one of them, if any
}

// note has a stream sampled in the next round.
func (sa *sampler) note(stream string) {
	if sa.changed != nil && (stream != sa.latest || len(sa.changed) == 0) {
		sa.changed[stream], sa.latest = struct{}{}, stream
	}
}

// startSampling begins the history. The first round, which has every stream, is taken while the shard serves.
func (s *Shard) startSampling(tx *Tx) {
	s.sampler.history.Start(tx.Now(), s.engine.LastStreamNumber())
	s.sampler.changed = map[string]struct{}{}
	s.background.Go(s.sampleLoop)
}

func (s *Shard) sampleLoop() {
	const every = diagnosis.SampleEvery * time.Millisecond
	s.sample()
	for timer := time.NewTimer(every); ; {
		select {
		case began := <-timer.C:
			s.sample()
			timer.Reset(min(max(every, samplingShare*time.Since(began)), longestRound))
		case <-s.stopping:
			return
		}
	}
}

// sample records the streams that have changed since the last round, and all of them in the first. It uses no Tx, so it
// needs neither the disk nor a commit.
func (s *Shard) sample() {
	sa := &s.sampler
	sa.round.Lock()
	defer sa.round.Unlock()
	var changed map[string]struct{}
	s.mu.Lock()
	now := time.Now().UnixMilli()
	s.readMemoryLimits(now)
	if sa.changed == nil {
		s.mu.Unlock()
		return
	} else if len(sa.changed) > 0 {
		changed, sa.changed = sa.changed, map[string]struct{}{}
	}
	names := maps.Keys(changed)
	if !sa.begun {
		names, sa.begun = s.engine.StreamNames(), true
	}
	var batch []sampledStream
	record := func() { // without s.mu
		for _, b := range batch {
			sa.history.Record(now, b.name, b.stream, b.groups)
		}
		batch = batch[:0]
	}
	work := 0
	for name := range names {
		if work == 0 && s.Err() != nil {
			break // Close is waiting
		}
		next := sampledStream{name: name}
		for more := true; more; {
			var n int
			n, more = next.read(s.engine)
			if work += 1 + n; work >= groupsAtOnce {
				s.mu.passOn()
				s.mu.Unlock()
				record()
				work = 0
				s.mu.Lock()
			}
		}
		batch = append(batch, next)
	}
	s.mu.Unlock()
	record()
	sa.history.EndRound(now)
}

// sampledStream is the arguments of History.Record.
type sampledStream struct {
	name   string
	stream core.StreamProgress
	groups []core.GroupProgress
}

// read adds the stream's next groups. It returns how many, and whether there may be more.
func (ss *sampledStream) read(e *core.Engine) (n int, more bool) {
	had, after := len(ss.groups), uint64(0)
	if had > 0 {
		after = ss.groups[had-1].Number
	}
	stream, groups := e.Progress(ss.name, ss.groups, after, groupsAtOnce)
	if had > 0 && stream.Number != ss.stream.Number { // it has been replaced since the last call
		ss.groups = nil
		return 0, true
	}
	ss.stream, ss.groups = stream, groups
	return len(groups) - had, len(groups)-had == groupsAtOnce
}

// History returns the last hour of a group, of a stream if group is empty, or of the whole shard if stream is empty
// too. A monitor may see all of them. Others need Describe.
func (s *Shard) History(actor access.Actor, stream, group string) ([]diagnosis.Sample, error) {
	denied := actor.User().MayMonitor()
	if denied != nil && stream != "" {
		denied = actor.User().May(access.Describe, stream)
	}
	if denied != nil {
		return nil, denied
	}
	var number uint64
	var missing error
	_, err := s.submit(func(tx *Tx) {
		missing, number = s.checkScope(tx, stream, group), s.engine.GroupProgress(stream, group).Number
	})
	if err != nil {
		return nil, err
	} else if missing != nil {
		return nil, missing
	}
	s.sample()
	if stream == "" {
		return s.sampler.history.Whole(time.Now().UnixMilli()), nil
	} else if group == "" {
		number = 0
	}
	return s.sampler.history.Of(time.Now().UnixMilli(), stream, number), nil
}
