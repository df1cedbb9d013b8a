package admin

import "errors"

func (r *request) diagnose() (any, error) { return nil, errors.ErrUnsupported }

func (r *request) history() (any, error) { return nil, errors.ErrUnsupported }
