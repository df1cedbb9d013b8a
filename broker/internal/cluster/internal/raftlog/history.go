package raftlog

import (
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// History returns the latest terms of the log.
func (l *Log) History() nodefile.History {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.terms.Latest()
}

// LearnTags remembers a leader's tags, for when entries of those terms are appended.
func (l *Log) LearnTags(leaders nodefile.History) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range leaders {
		l.tags[t.Term] = t.Tag
	}
}

// startTerm saves the history in the record if e is the first entry of its term. The log alone is not enough,
// because it drops old entries and has no tags.
func (l *Log) startTerm(e replica.Entry) error {
	l.mu.Lock()
	l.terms = l.terms.Through(e.Index - 1) // an append that did not fit may have started another term
	terms, tag := l.terms, l.tags[e.Term]
	l.mu.Unlock()
	if terms[len(terms)-1].Term == e.Term {
		return nil
	}
	terms = append(terms, nodefile.Term{Index: e.Index, Term: e.Term, Tag: tag})
	if err := l.Update(func(r *nodefile.Record) { r.History = terms.Latest() }); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terms = terms
	return nil
}
