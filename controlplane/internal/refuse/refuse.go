// Package refuse makes the errors that a caller may read. Any other error that an operation
// returns is logged, and the caller gets only a reference to it.
package refuse

import (
	"errors"
	"fmt"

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

// Reason returns the text of a refusal, and false for any other error.
func Reason(err error) (string, bool) {
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		return refusal.Message(), true
	}
	return "", false
}
