package diagnosis

import (
	"math"
	"slices"
)

// Sample is the state of a group, a stream or the whole broker at one time. A stream's is the sum of its groups'.
type Sample struct {
	// At is in Unix milliseconds.
	At int64
	// Appended and Settled are running counts, of which only differences have a meaning. An entry is settled when it
	// is acknowledged, given up, or delivered without the need for an acknowledgement.
	Appended, Settled int64
	// Lag and Pending are as in core.GroupInfo.
	Lag, Pending int64
}

func (s Sample) backlog() int64 { return s.Lag + s.Pending }

// plus adds the counts of another Sample, times a sign.
func (s Sample) plus(sign int64, other Sample) Sample {
	return Sample{s.At, s.Appended + sign*other.Appended, s.Settled + sign*other.Settled, s.Lag + sign*other.Lag, s.Pending + sign*other.Pending}
}

func (s Sample) at(time int64) Sample {
	s.At = time
	return s
}

// series is up to an hour of samples. It has none for times at which nothing changed.
type series struct {
	older  []Sample // nil if nothing has changed for an hour
	latest Sample
}

// add makes a sample the latest, and keeps at most limit earlier ones. Nothing had changed until unchangedAt. Samples
// that follow each other closely replace each other.
func (s *series) add(next Sample, unchangedAt int64, limit int) {
	next.At = max(next.At, s.latest.At) // the clock may have been set back
	if n := len(s.older); n == 0 || s.latest.At-s.older[n-1].At >= SampleEvery/2 || next.At-s.latest.At > SampleEvery/2 {
		s.keep(s.latest, limit)
	}
	if unchangedAt-s.latest.At > SampleEvery/2 && unchangedAt < next.At {
		s.keep(s.latest.at(unchangedAt), limit)
	}
	s.latest = next
}

func (s *series) keep(sample Sample, limit int) {
	if s.thin(sample.At, limit-1); len(s.older) == cap(s.older) || cap(s.older) > limit {
		s.older = append(make([]Sample, 0, min(2*len(s.older)+2, limit)), s.older...)
	}
	s.older = append(s.older, sample)
}

// thin drops samples until limit are left. It keeps them closer together the more recent they are, and evenly spaced
// beyond an age of ten minutes.
func (s *series) thin(now int64, limit int) {
	for len(s.older) > limit {
		least, leastGap := 1, math.Inf(1)
		for i := 1; i < len(s.older)-1; i++ {
			age := min(max(now-s.older[i].At, 0), 10*minute)
			if gap := float64(s.older[i+1].At-s.older[i-1].At) / float64(age+10*second); gap < leastGap {
				least, leastGap = i, gap
			}
		}
		s.older = slices.Delete(s.older, least, least+1)
	}
}

// expire drops the samples that the last hour does not need, and frees the memory of any beyond limit.
func (s *series) expire(now int64, limit int) {
	if s.latest.At <= now-hour {
		s.older = nil
	}
	for len(s.older) > 1 && s.older[1].At <= now-hour {
		s.older = slices.Delete(s.older, 0, 1)
	}
	if s.thin(now, limit); cap(s.older) > limit {
		s.older = slices.Clip(slices.Clone(s.older))
	}
}

// between returns the samples from one time to the present, with one at each end. The first is later if the series
// is younger.
func (s *series) between(from, now int64) []Sample {
	all := append(slices.Clip(s.older), s.latest)
	if now > s.latest.At {
		all = append(all, s.latest.at(now))
	}
	return since(all, from)
}

// since returns a copy of the samples from a time on. The first is estimated, if the time lies between two samples.
func since(samples []Sample, from int64) []Sample {
	next := slices.IndexFunc(samples, func(s Sample) bool { return s.At > from })
	if next <= 0 {
		return slices.Clone(samples)
	}
	a, b := samples[next-1], samples[next]
	part := func(a2, b2 int64) int64 { return a2 + int64(float64(b2-a2)*float64(from-a.At)/float64(b.At-a.At)) }
	first := Sample{from, part(a.Appended, b.Appended), part(a.Settled, b.Settled), part(a.Lag, b.Lag), part(a.Pending, b.Pending)}
	return append([]Sample{first}, samples[next:]...)
}
