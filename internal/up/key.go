package up

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/zalando/go-keyring"

	"github.com/devboxes/devboxes/internal/cli/home"
	"github.com/devboxes/devboxes/internal/postgres"
	"github.com/devboxes/devboxes/internal/seal"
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
	if home.HasKeyring(getenv) {
		entry := keyEntry{Account: "up-" + rand.Text()}
		_, err := home.AskKeyring(ctx, home.KeyringWriteTimeout, func() (string, error) {
			return "", keyring.Set(home.KeyringService, entry.Account, key.Encode())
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
		text, err = home.AskKeyring(ctx, home.KeyringReadTimeout, func() (string, error) { return keyring.Get(home.KeyringService, entry.Account) })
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
		_, _ = home.AskKeyring(ctx, home.KeyringWriteTimeout, func() (string, error) {
			return "", keyring.Delete(home.KeyringService, entry.Account)
		})
	}
	return errors.Join(os.RemoveAll(f.keyEntry()), os.RemoveAll(f.keyFile()))
}
