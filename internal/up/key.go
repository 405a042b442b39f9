package up

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/zalando/go-keyring"

	"github.com/devboxes/devboxes/internal/cli/home"
	"github.com/devboxes/devboxes/internal/postgres"
	"github.com/devboxes/devboxes/internal/seal"
)

const (
	keyringService = "devboxes"
	// A new key can go to a file instead, so the keyring gets little time to take it. Reading one
	// back has no alternative, and may need a person to type a password.
	keyringWriteTimeout = 5 * time.Second
	keyringReadTimeout  = time.Minute
)

// keyEntry says that the key is in the system keyring, and under which name.
type keyEntry struct {
	Account string `json:"account"`
}

var errNoKey = errors.New("it is missing")

// key returns the encryption key, and its file if it is in one. It makes a key only where
// there is no data, and finishes a rotation that was cut short.
func (f folder) key(ctx context.Context, getenv func(string) string) (seal.Key, string, error) {
	key, file, err := f.storedKey(ctx)
	if err == nil && key != key.First() {
		if _, err := f.finishRotation(ctx, key); err != nil {
			return seal.Key{}, "", fmt.Errorf("finish the rotation of the encryption key: %w", err)
		}
		key, file, err = f.storedKey(ctx)
	}
	if err == nil {
		return key, file, nil
	}
	if !errors.Is(err, errNoKey) || postgres.HasData(f.postgres()) {
		return seal.Key{}, "", fmt.Errorf("%w. The data cannot be read without it: restore it, or delete the data with `devboxes up --reset`", err)
	}

	key = seal.NewKey()
	if hasKeyring(getenv) {
		entry := keyEntry{Account: "up-" + rand.Text()}
		_, err := askKeyring(ctx, keyringWriteTimeout, func() (string, error) {
			return "", keyring.Set(keyringService, entry.Account, key.Encode())
		})
		if err == nil {
			return key, "", home.WriteJSON(f.keyEntry(), entry)
		}
		if ctx.Err() != nil {
			return seal.Key{}, "", ctx.Err()
		}
	}
	return key, f.keyFile(), errors.Join(os.RemoveAll(f.keyEntry()), home.WriteFile(f.keyFile(), []byte(key.Encode()+"\n")))
}

// storedKey looks in the one place where the key was put.
func (f folder) storedKey(ctx context.Context) (key seal.Key, file string, err error) {
	var entry keyEntry
	if err := home.ReadJSON(f.keyEntry(), &entry); err != nil {
		return seal.Key{}, "", err
	}
	var text, place string
	if entry.Account == "" {
		file, place = f.keyFile(), f.keyFile()
		var data []byte
		data, err = os.ReadFile(file)
		text = string(data)
	} else {
		place = "the system keyring, which must be unlocked"
		text, err = askKeyring(ctx, keyringReadTimeout, func() (string, error) { return keyring.Get(keyringService, entry.Account) })
	}
	if errors.Is(err, fs.ErrNotExist) && file != "" || errors.Is(err, keyring.ErrNotFound) {
		err = errNoKey
	}
	if err == nil {
		key, err = seal.ParseKey(text)
	}
	if err != nil {
		return seal.Key{}, "", fmt.Errorf("cannot read the encryption key from %s: %w", place, err)
	}
	return key, file, nil
}

func (f folder) forgetKey(ctx context.Context) error {
	if entry := (keyEntry{}); home.ReadJSON(f.keyEntry(), &entry) == nil && entry.Account != "" {
		// A keyring out of reach must not stop a reset, and the key that it keeps opens nothing now.
		_, _ = askKeyring(ctx, keyringWriteTimeout, func() (string, error) {
			return "", keyring.Delete(keyringService, entry.Account)
		})
	}
	return errors.Join(os.RemoveAll(f.keyEntry()), os.RemoveAll(f.keyFile()))
}

// hasKeyring is false on Linux with no session bus, where the library would launch one.
func hasKeyring(getenv func(string) string) bool {
	if strings.EqualFold(getenv("DEVBOXES_KEYRING"), "off") {
		return false
	}
	return runtime.GOOS == "darwin" || getenv("DBUS_SESSION_BUS_ADDRESS") != ""
}

// askKeyring abandons a call that waits on a prompt which nobody sees. The library cannot cancel one.
func askKeyring(ctx context.Context, timeout time.Duration, call func() (string, error)) (string, error) {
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
