package faults

import (
	"maps"
	"slices"
)

// coverage counts the times that a test has acted at each step.
type coverage map[step]int

func (c coverage) has(match func(step) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c)), match)
}

func (c coverage) hasSite(site string) bool {
	return c.has(func(s step) bool { return s.site == site })
}

// missing returns those of allSites and phaseSteps that the test has yet to come to.
func (c coverage) missing() []string {
	missing := slices.DeleteFunc(slices.Clone(allSites), c.hasSite)
	for _, s := range phaseSteps {
		if c[s] == 0 {
			missing = append(missing, s.String())
		}
	}
	return missing
}

// unlistedSyncs returns the syncs that are neither shown to be needed nor excused.
func (c coverage) unlistedSyncs() (unlisted []string) {
	for s := range c {
		if s.isSync() && !slices.Contains(allSites, s.site) {
			unlisted = append(unlisted, s.String())
		}
	}
	return unlisted
}
