package diagnosis

import (
	"cmp"
	"slices"
)

// longestTrend is the most milliseconds that a trend looks back.
const longestTrend = 10 * minute

func byBacklog(a, b Sample) int { return cmp.Compare(a.backlog(), b.backlog()) }

// drainRate returns the entries a second by which a backlog has shrunk since its peak in the last minute, or 0.
// Entries that were removed instead of settled do not count.
func drainRate(samples []Sample) float64 {
	now := samples[len(samples)-1]
	samples = since(samples, now.At-minute)
	top := 0
	for i, s := range samples {
		if s.backlog() >= samples[top].backlog() {
			top = i
		}
	}
	peak, low := samples[top], slices.MinFunc(samples[top:], byBacklog)
	if now.At-peak.At < SampleEvery || wavers(samples[:top], (peak.backlog()+low.backlog()+1)/2) {
		return 0
	}
	return float64(min(peak.backlog()-now.backlog(), now.Settled-peak.Settled)) * second / float64(now.At-peak.At)
}

// wavers reports whether a backlog has fallen through a level since it last had no lag. If it has, and has risen
// again, another such fall is no progress.
func wavers(samples []Sample, level int64) (fell bool) {
	above := false
	for _, s := range samples {
		fell = s.Lag > 0 && (fell || above && s.backlog() < level)
		above = s.backlog() >= level
	}
	return fell
}

// growthRate returns the entries a second by which a backlog has grown steadily over a period, or 0. Steadily means
// that in each third of the period entries were settled, and the backlog's lowest point was higher than before. So
// neither a burst of appends nor a worker that acknowledges in batches counts as growth.
func growthRate(samples []Sample, period int64) float64 {
	now := samples[len(samples)-1]
	samples = since(samples, now.At-period)
	if samples[0].At > now.At-period || slices.MaxFunc(samples, byBacklog).At < now.At-period/3 {
		return 0
	}
	var lows [3]Sample
	for i := range lows {
		next := since(samples, samples[0].At+period/3)
		third := samples
		if i < len(lows)-1 {
			third = append(slices.Clip(samples[:len(samples)-len(next)+1]), next[0])
		}
		lows[i], samples = slices.MinFunc(third, byBacklog), next
		if third[0].Settled == third[len(third)-1].Settled || i > 0 && lows[i].Lag <= lows[i-1].Lag {
			return 0
		}
	}
	grown := lows[2].backlog() - lows[0].backlog()
	if grown <= (lows[2].Appended-lows[0].Appended)/50 { // the members keep up, within the noise
		return 0
	}
	return float64(grown) * second / float64(max(lows[2].At-lows[0].At, second))
}
