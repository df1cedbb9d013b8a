package jetstream

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
)

func (r *request) createStream() (any, error) {
	copies := r.copies()
	return r.putStream(func(tx *broker.Tx, next *streamNote, present *streamConfig) error {
		if present != nil {
			if !next.satisfiedBy(present) {
				return errStreamExists
			} else if next.Config.Replicas > max(copies, present.Replicas) {
				return tooManyReplicas(next.Config.Replicas, copies)
			}
			return nil
		} else if err := next.checkChange(r.user, new(streamConfig), copies); err != nil {
			return err
		}
		next.Created, next.Native = now(tx), true
		return next.applyTo(tx, r.stream)
	})
}

func (r *request) updateStream() (any, error) {
	copies := r.copies()
	return r.putStream(func(tx *broker.Tx, next *streamNote, present *streamConfig) error {
		if present == nil {
			return errNoStream
		} else if err := next.checkChange(r.user, present, copies); err != nil {
			return err
		} else if sameJSON(next.Config, present) || next.satisfiedBy(present) && !r.user.Has(broker.Manage, r.stream) {
			return nil // so that a worker without Manage can ensure the settings
		}
		if limits := next.Config.ConsumerLimits; limits != present.ConsumerLimits {
			if err := r.js.checkConsumers(tx, r.stream, limits); err != nil {
				return err
			}
		}
		if err := next.applyTo(tx, r.stream); err != nil {
			return err
		}
		// If there are consumers, nats-server drops only the messages that they have acknowledged.
		if groups, _ := tx.GroupNames(r.stream); len(groups) > 0 || present.Retention == next.Config.Retention {
			return nil
		}
		return r.js.dropUnwanted(tx, r.stream)
	})
}

// putStream calls put with the requested settings, completed with defaults. present is nil if there is no such stream.
func (r *request) putStream(put func(tx *broker.Tx, next *streamNote, present *streamConfig) error) (any, error) {
	asked, err := r.streamConfig()
	if err != nil {
		return nil, err
	}
	err = r.do(func(tx *broker.Tx) error {
		present, missing := r.js.streamConfig(tx, r.stream)
		next := *r.js.streamNote(tx, r.stream)
		next.Config = asked.withDefaults()
		if missing != nil {
			return put(tx, &next, nil)
		} else if !next.Native {
			next.Config = asked.over(&present)
		}
		return put(tx, &next, &present)
	})
	if err != nil {
		return nil, err
	}
	return r.describeStream(r.stream)
}

func (r *request) deleteStream() (any, error) {
	return success{true}, r.do(func(tx *broker.Tx) error {
		if !tx.DeleteStream(r.stream) {
			return errNoStream
		}
		return nil
	})
}

func (r *request) allStreams() (all []string, err error) {
	for cursor, first := uint64(0), true; (first || cursor != 0) && err == nil; first = false {
		err = r.do(func(tx *broker.Tx) error {
			var names []string
			names, cursor = tx.Scan(cursor, 4*namesAtOnce)
			all = append(all, names...)
			return nil
		})
	}
	return all, err
}

// having leaves out the streams to which the user lacks a right.
func (r *request) having(right broker.Right, streams []string) []string {
	return slices.DeleteFunc(streams, func(stream string) bool { return !r.user.Has(right, stream) })
}

// streamPage returns the page of escaped names that a list request asks for.
func (r *request) streamPage(right broker.Right, limit int) (_ page, names []string, _ error) {
	var asked struct {
		Offset  int    `json:"offset"`
		Subject string `json:"subject"`
	}
	err := decode(r.body, &asked, badRequest)
	if err == nil && asked.Subject == "" {
		names, err = r.allStreams()
	} else if err == nil && subject.CheckFilter(asked.Subject) == nil {
		err = r.do(func(tx *broker.Tx) error { names = tx.Capturers(asked.Subject); return nil })
	}
	p, names := pageOf(sortedEscaped(r.having(right, names)), asked.Offset, limit)
	return p, names, err
}

// sortedEscaped escapes names and sorts them, in place.
func sortedEscaped(names []string) []string {
	for i, name := range names {
		names[i] = protocol.EscapeName(name)
	}
	slices.Sort(names)
	return names
}

type streamList[T any] struct {
	page
	Streams []T `json:"streams"`
}

func (r *request) nameStreams() (any, error) {
	p, names, err := r.streamPage(broker.List, namesAtOnce)
	return streamList[string]{p, names}, err
}

func (r *request) listStreams() (any, error) {
	p, names, err := r.streamPage(broker.Describe, infosAtOnce)
	infos, failure := describeEach(names, r.describeStream)
	return streamList[*streamInfo]{p, infos}, cmp.Or(err, failure)
}

// describeEach describes streams or consumers. It leaves out any that were deleted after they were listed.
func describeEach[T any](names []string, describe func(name string) (T, error)) ([]T, error) {
	infos := []T{}
	for _, name := range names {
		if info, err := describe(protocol.UnescapeName(name)); err == nil {
			infos = append(infos, info)
		} else if !errors.Is(err, core.ErrNoStream) && !errors.Is(err, core.ErrNoGroup) {
			return nil, err
		}
	}
	return infos, nil
}
