package up

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/zalando/go-keyring"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/internal/cli/home"
	"github.com/devboxes/devboxes/internal/postgres"
	"github.com/devboxes/devboxes/internal/seal"
)

// RotateKey gives an `up` that is stopped a new encryption key. Both keys are stored until no value
// needs the old one, so a crash loses nothing, and the next start finishes the work.
func RotateKey(ctx context.Context, dir home.Dir) (none controlplane.Rotation, err error) {
	f := folder{dir}
	if !postgres.HasData(f.postgres()) {
		return none, fmt.Errorf("`devboxes up` has no data in %s; for a server, name its database with --database-url or DEVBOXES_DATABASE_URL", dir)
	}
	if f.locked() {
		return none, errors.New("`devboxes up` is running with the old key: stop it, run this again, and start it; its Runs will resume")
	}
	lock, err := f.lock(ctx)
	if err != nil {
		return none, err
	}
	defer lock.Close()
	key, _, err := f.storedKey(ctx)
	if err != nil {
		return none, err
	}
	if key == key.First() {
		key = seal.NewKey().With(key)
		if err := f.replaceKey(ctx, key); err != nil {
			return none, err
		}
	}
	return f.finishRotation(ctx, key)
}

// finishRotation reseals the data with the first key, and then stores that alone. The caller holds the lock.
func (f folder) finishRotation(ctx context.Context, key seal.Key) (rotation controlplane.Rotation, err error) {
	database, err := postgres.Start(ctx, f.postgres())
	if err != nil {
		return rotation, err
	}
	defer func() { err = errors.Join(err, database.Stop()) }()
	server, err := controlplane.Open(ctx, controlplane.Config{DatabaseURL: database.URL, Key: key, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return rotation, err
	}
	defer server.Close()
	if err := server.ForgetReplicas(ctx); err != nil {
		return rotation, err
	}
	if rotation, err = server.RotateKey(ctx); err != nil || !rotation.Done {
		return rotation, err
	}
	return rotation, f.replaceKey(ctx, key.First())
}

// replaceKey writes where storedKey reads. Values will be sealed with the key, so it must outlast a loss of power.
func (f folder) replaceKey(ctx context.Context, key seal.Key) error {
	var entry keyEntry
	if err := home.ReadJSON(f.keyEntry(), &entry); err != nil {
		return err
	}
	if entry.Account != "" {
		_, err := home.AskKeyring(ctx, home.KeyringReadTimeout, func() (string, error) { return "", keyring.Set(home.KeyringService, entry.Account, key.Encode()) })
		if err != nil {
			return fmt.Errorf("cannot store the encryption key in the system keyring, which must be unlocked: %w", err)
		}
		return nil
	}
	if err := home.WriteFile(f.keyFile(), []byte(key.Encode()+"\n")); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(f.keyFile()))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
