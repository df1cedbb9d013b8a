package admin

import (
	"errors"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

func (r *request) deleteStream() (any, error) {
	return object{}, r.do(func(tx *broker.Tx) error {
		if !tx.DeleteStream(r.stream) {
			return core.ErrNoStream
		}
		return nil
	})
}

func (r *request) createStream() (any, error) { return nil, errors.ErrUnsupported }

func (r *request) editStream() (any, error) { return nil, errors.ErrUnsupported }

func (r *request) trim() (any, error) { return nil, errors.ErrUnsupported }

func (r *request) purge() (any, error) { return nil, errors.ErrUnsupported }
