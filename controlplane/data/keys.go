package data

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/internal/seal"
)

const (
	// replicaTerm outlasts two missed announcements.
	replicaTerm   = time.Minute
	announceEvery = 20 * time.Second
)

// checkKeys refuses a replica that lacks a key which stored values or running replicas use, and
// notes the one that it seals with. It reads the values only if a key that was noted is lacking.
func (s *Service) checkKeys(ctx context.Context) error {
	ids := s.Key.IDs()
	if err := s.Store.AddFirstEncryptionKeys(ctx, ids); err != nil {
		return err
	}
	lacking, err := s.Store.ListOtherEncryptionKeys(ctx, ids)
	if err != nil {
		return err
	}
	for _, key := range lacking {
		needed, err := s.countSealed(ctx, func(column string) string {
			return fmt.Sprintf("(CASE WHEN %s THEN %t ELSE %s = $1 END)", inFirstFormat(column), key.First, keyID(column))
		}, key.ID)
		if err != nil {
			return err
		}
		if len(needed) > 0 || key.InUse {
			return fmt.Errorf("this database also needs the encryption key with the id %x, which was not given: "+
				"give every key that is in use, one to a line, until `devboxes server rotate-key` has finished", key.ID)
		}
	}
	return s.Store.AddEncryptionKey(ctx, ids[0])
}

// announceKey tells a rotation which key this replica seals with, for as long as it serves.
func (s *Service) announceKey(ctx context.Context) {
	replica := uuid.New()
	// A statement that was cancelled could still commit, after the row was deleted.
	steady := func(what string, do func(context.Context) error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if err := do(ctx); err != nil {
			s.Log.Warn("could not "+what, "error", err)
		}
	}
	defer steady("withdraw this replica", func(ctx context.Context) error { return s.Store.DeleteReplica(ctx, replica) })
	for ctx.Err() == nil {
		steady("announce this replica", func(ctx context.Context) error {
			return s.Store.TouchReplica(ctx, replica, s.Key.IDs()[0], replicaTerm)
		})
		select {
		case <-time.After(announceEvery):
		case <-ctx.Done():
		}
	}
}

// countSealed returns, by TABLE.COLUMN, how many sealed values meet a condition with one argument.
func (s *Service) countSealed(ctx context.Context, condition func(column string) string, argument []byte) (map[string]int64, error) {
	tables, err := listTables(ctx, s.Store)
	if err != nil {
		return nil, err
	}
	counts := map[string]int64{}
	for _, t := range tables {
		for _, column := range t.sealed() {
			var count int64
			query := fmt.Sprintf("SELECT count(*) FROM %s WHERE %s", quote(t.Name), condition(column))
			if err := s.Store.Pool.QueryRow(ctx, query, argument).Scan(&count); err != nil {
				return nil, err
			} else if count > 0 {
				counts[t.Name+"."+column] = count
			}
		}
	}
	return counts, nil
}

// These read only the start of a value, however large it is.

func inFirstFormat(column string) string {
	return fmt.Sprintf(`substr(%s, 1, 1) = '\x%02x'`, quote(column), seal.FirstFormat)
}

func keyID(column string) string {
	return fmt.Sprintf("substr(%s, %d, %d)", quote(column), seal.IDStart+1, seal.IDEnd-seal.IDStart)
}

// stale is the condition for a value that the key with the id $1 did not seal.
func stale(column string) string {
	return fmt.Sprintf("octet_length(%s) > 0 AND (%s OR %s <> $1)", quote(column), inFirstFormat(column), keyID(column))
}
