package testenv

import (
	"errors"
	"os"
	"slices"
)

// Stack stops what a program has started, last first. It is t.Cleanup for those with no test.
type Stack struct {
	stops []func() error
}

// Push adds something to stop.
func (s *Stack) Push(stop func() error) { s.stops = append(s.stops, stop) }

// Stop stops everything, whatever fails.
func (s *Stack) Stop() error {
	var errs []error
	for _, stop := range slices.Backward(s.stops) {
		errs = append(errs, stop())
	}
	return errors.Join(errs...)
}

// NewMachine returns a Machine in a temporary folder, which Stop removes.
func (s *Stack) NewMachine(bin string) (*Machine, error) {
	dir, err := os.MkdirTemp("", "devboxes")
	if err != nil {
		return nil, err
	}
	s.Push(func() error { return os.RemoveAll(dir) })
	return &Machine{Bin: bin, Dir: dir}, nil
}
