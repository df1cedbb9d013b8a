package admin

import "errors"

func (r *request) startSession() (any, error) { return nil, errors.ErrUnsupported }

func (r *request) endSession() (any, error) { return nil, errors.ErrUnsupported }
