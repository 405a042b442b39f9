package home

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"
)

// What is kept in the system keyring is under this service.
const (
	KeyringService = "devboxes"
	// A new secret can go to a file instead, so the keyring gets little time to take it. Reading one
	// back has no alternative, and may need a person to type a password.
	KeyringWriteTimeout = 5 * time.Second
	KeyringReadTimeout  = time.Minute
)

// HasKeyring is false on Linux with no session bus, where the library would launch one.
func HasKeyring(getenv func(string) string) bool {
	if strings.EqualFold(getenv("DEVBOXES_KEYRING"), "off") {
		return false
	}
	return runtime.GOOS == "darwin" || getenv("DBUS_SESSION_BUS_ADDRESS") != ""
}

// AskKeyring abandons a call that waits on a prompt which nobody sees. The library cannot cancel one.
func AskKeyring(ctx context.Context, timeout time.Duration, call func() (string, error)) (string, error) {
	type answer struct {
		text string
		err  error
	}
	answered := make(chan answer, 1)
	go func() {
		text, err := call()
		answered <- answer{text, err}
	}()
	select {
	case a := <-answered:
		return a.text, a.err
	case <-ctx.Done():
		return "", ctx.Err()
	case <-time.After(timeout):
		return "", fmt.Errorf("it gave no answer in %v", timeout)
	}
}
