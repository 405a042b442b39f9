package api

import (
	"context"
	"errors"
	"strconv"
	"time"

	"connectrpc.com/connect"
)

// patience is the longest that one call waits, in all, for a rate limit.
const patience = time.Minute

// patiently repeats a call that was refused with a time to come back. Such a call did nothing.
func patiently(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
		for left := patience; ; {
			res, err := next(ctx, req)
			wait := retryAfter(err)
			if left -= wait; wait <= 0 || left < 0 {
				return res, err
			}
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return nil, err
			}
		}
	}
}

func retryAfter(err error) time.Duration {
	refusal, ok := errors.AsType[*connect.Error](err)
	if !ok || !connect.IsWireError(err) { // a proxy's 503 may follow a change that was made
		return 0
	}
	seconds, _ := strconv.ParseInt(refusal.Meta().Get("Retry-After"), 10, 16)
	return time.Duration(seconds) * time.Second
}
