package disk

import "context"

type setupKey struct{}

// With returns a context that makes a broker opened with it keep its data on setup.
func With(ctx context.Context, setup Setup) context.Context {
	return context.WithValue(ctx, setupKey{}, setup)
}

// From returns the Setup given to With, or else the zero one.
func From(ctx context.Context) Setup {
	setup, _ := ctx.Value(setupKey{}).(Setup)
	return setup
}
