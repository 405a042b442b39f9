package sandbox

import (
	"context"
	"errors"
)

// ErrNoImages is how a Driver that shows the host's own programs answers a question about an image.
var ErrNoImages = errors.New("this Runner's sandbox driver uses no images")

// ImageError is a failure to start that another image may mend.
type ImageError struct{ Err error }

func (e ImageError) Error() string { return e.Err.Error() }
func (e ImageError) Unwrap() error { return e.Err }

// Image is what an image says of itself.
type Image struct {
	// ID changes whenever its content does.
	ID string

	// The rest is for running it as a Service.
	Entrypoint, Command []string
	Dir                 string
	// Ports are the TCP ports that it exposes.
	Ports []uint16
	// Healthcheck is a program and its arguments.
	Healthcheck []string
}

// Login is a user at an image registry. The zero value is anonymous.
type Login struct {
	Username, Password string
}

// Inspect describes the image of a Spec, which it pulls if it must.
func Inspect(ctx context.Context, driver Driver, spec Spec) (Image, error) {
	return driver.Inspect(ctx, spec.withDefaults())
}
