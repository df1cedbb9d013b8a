package checker

import (
	"fmt"
	"strings"
)

// Verify reads the whole state at addr, changing none of it, and holds it against
// the history. The error is [Violations] if a promise is broken. Any other is that
// of a failed connection, after which Verify may be called again.
//
// What a successful Verify has read, a client has been told: it settles every
// unknown request, and must itself survive from then on. So no request sent
// before may still be on its way to taking effect.
func (c *Checker) Verify(addr string) error {
	found, err := c.readState(addr)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	a := audit{mayRefuse: len(c.opts.Refusals) > 0, signs: map[*request]*signs{}}
	sent := a.byStream(c.requests)
	for n := range allStreams {
		name := streamName(n)
		s := streamAudit{audit: &a, name: name, before: c.verified[name], now: found[name], sent: sent[name]}
		s.checkEntries()
		s.checkOrder()
		if n < busyStreams {
			s.checkGroups(c.created)
		}
	}
	if a.checkWhole(c.requests); len(a.violations) > 0 {
		return a.violations
	}
	c.verified, c.requests, c.known = found, nil, knowledgeOf(found)
	return nil
}

// audit is one comparison of a state with the history.
type audit struct {
	mayRefuse  bool
	signs      map[*request]*signs
	violations Violations
}

// sent is a command within its request.
type sent struct {
	*command
	request *request
}

func (s sent) String() string {
	words := s.words()
	if s.kind == Append {
		words[len(words)-1] = brief(s.value)
	}
	return fmt.Sprintf("%s `%s`", s.outcome, strings.Join(words, " "))
}

// brief shows enough of a value to tell it from the others.
func brief(value string) string {
	first, _, _ := strings.Cut(value, " ")
	return fmt.Sprintf("%.40q (%d bytes)", first, len(value))
}

func (a *audit) report(rule Rule, format string, args ...any) {
	a.violations = append(a.violations, Violation{rule, fmt.Sprintf(format, args...)})
}

// byStream sorts out the commands, and reports the replies that are wrong in themselves.
func (a *audit) byStream(requests []request) map[string][]sent {
	streams := map[string][]sent{}
	for i := range requests {
		for j := range requests[i].commands {
			s := sent{&requests[i].commands[j], &requests[i]}
			if streams[s.stream] = append(streams[s.stream], s); s.problem != "" {
				a.report(BadReply, "%s gave %s", s, s.problem)
			}
		}
	}
	return streams
}
