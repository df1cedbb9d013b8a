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

// LearnTags takes note of a leader's tags, for the entries of those terms that are yet to be appended.
func (l *Log) LearnTags(leaders nodefile.History) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range leaders {
		l.tags[t.Term] = t.Tag
	}
}

// startTerm saves the history before the first entry of a term is appended. The log will lose
// that entry one day, and never has the tag.
func (l *Log) startTerm(e replica.Entry) error {
	l.mu.Lock()
	l.terms = l.terms.Through(e.Index - 1) // an append that did not fit may have started another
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
