package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// keepTimeout lets a slow disk take some tens of gigabytes.
const keepTimeout = 30 * time.Minute

// Snapshots keeps the disks of one owner's sandboxes, for others to start from. A key is up to 64
// lower-case letters and digits. No Spec.Image leads to a snapshot.
type Snapshots interface {
	// Keep stores the disk of the sandbox id in place of whatever has the key. Only Stop follows.
	Keep(ctx context.Context, id, key string) error
	// Has is cheap enough to call before every Start.
	Has(ctx context.Context, key string) (bool, error)
	// Sizes returns the bytes that each snapshot adds to what it was made from, by key.
	Sizes(ctx context.Context) (map[string]int64, error)
	// Forget removes a snapshot, if there is one. It may fail for one that a sandbox is using.
	Forget(ctx context.Context, key string) error
}

// Keep closes the sandbox, and stores its files as the snapshot key.
func (s *Sandbox) Keep(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, keepTimeout)
	defer cancel()
	if err := s.driver.Keep(ctx, s.id, key); err != nil {
		return errors.Join(fmt.Errorf("store a snapshot: %w", err), s.Close())
	}
	return s.Close()
}
