// Package refuse makes the errors that a caller may read. Any other error that an operation
// returns is logged, and the caller gets only a reference to it.
package refuse

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"connectrpc.com/connect"
)

// Invalid refuses a request that is wrong in itself.
func Invalid(format string, args ...any) error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf(format, args...))
}

// NotFound refuses a request for something absent, or another Organization's.
func NotFound(format string, args ...any) error {
	return connect.NewError(connect.CodeNotFound, fmt.Errorf(format, args...))
}

// Exists refuses to create something twice.
func Exists(format string, args ...any) error {
	return connect.NewError(connect.CodeAlreadyExists, fmt.Errorf(format, args...))
}

// NotReady refuses a request that would work once something else has changed.
func NotReady(format string, args ...any) error {
	return connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf(format, args...))
}

// TooMuch refuses a request that passes a limit.
func TooMuch(format string, args ...any) error {
	return connect.NewError(connect.CodeResourceExhausted, fmt.Errorf(format, args...))
}

// Later refuses a request that would pass after a wait, and says how long in the header Retry-After.
func Later(wait time.Duration, format string, args ...any) error {
	err := connect.NewError(connect.CodeResourceExhausted, fmt.Errorf("%s; try again in %s", fmt.Sprintf(format, args...), wait))
	err.Meta().Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
	return err
}

// Denied refuses what the caller may not do.
func Denied(format string, args ...any) error {
	return connect.NewError(connect.CodePermissionDenied, fmt.Errorf(format, args...))
}

// Unknown refuses a caller who has not shown who they are.
func Unknown(format string, args ...any) error {
	return connect.NewError(connect.CodeUnauthenticated, fmt.Errorf(format, args...))
}

// Reason returns the text of a refusal, and false for any other error.
func Reason(err error) (string, bool) {
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		return refusal.Message(), true
	}
	return "", false
}
