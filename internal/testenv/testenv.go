// Package testenv starts the real programs that tests, benchmarks and the demo run against:
// each on loopback or a private socket, in a temporary folder, stopped by process id.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
)

// ErrMissing wraps the error of a part whose program is not installed.
var ErrMissing = errors.New("not installed (run make setup)")

var running struct {
	sync.Mutex
	Stack
}

// Main runs a package's tests, then stops the parts that they started. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	if err := running.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, "testenv:", err)
		code = 1
	}
	os.Exit(code)
}

// Require fails the test on err. A missing program only skips it, except under CI=true.
func Require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrMissing) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// shared returns a getter for a part that starts on first use and lives until Main ends.
func shared[Part interface{ Stop() error }](start func() (Part, error)) func(testing.TB) Part {
	once := sync.OnceValues(func() (Part, error) {
		part, err := start()
		if err == nil {
			running.Lock()
			defer running.Unlock()
			running.Push(part.Stop)
		}
		return part, err
	})
	return func(t testing.TB) Part {
		t.Helper()
		part, err := once()
		Require(t, err)
		return part
	}
}
