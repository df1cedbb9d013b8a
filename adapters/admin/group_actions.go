package admin

import (
	"cmp"
	"errors"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

func (r *request) createGroup() (any, error) {
	start := cmp.Or(r.text("start"), "beginning")
	if r.invalid != nil || start != "beginning" && start != "end" {
		return nil, badRequest(`"start" must be "beginning" or "end"`)
	}
	err := r.do(func(tx *broker.Tx) error {
		return tx.CreateGroup(r.stream, r.group, core.GroupOptions{Start: core.Position{End: start == "end"}, MakeStream: true})
	})
	if errors.Is(err, core.ErrGroupExists) {
		return object{"created": false}, nil
	}
	return object{"created": true}, err
}

func (r *request) deleteGroup() (any, error) {
	return object{}, r.do(func(tx *broker.Tx) error { return tx.DestroyGroup(r.stream, r.group) })
}

func (r *request) pause() (any, error) { return nil, errors.ErrUnsupported }

func (r *request) resume() (any, error) { return nil, errors.ErrUnsupported }

func (r *request) seek() (any, error) { return nil, errors.ErrUnsupported }

func (r *request) giveUp() (any, error) { return nil, errors.ErrUnsupported }

func (r *request) skip() (any, error) { return nil, errors.ErrUnsupported }

func (r *request) removeConsumer() (any, error) { return nil, errors.ErrUnsupported }
