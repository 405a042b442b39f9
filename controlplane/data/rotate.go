package data

import (
	"context"
	"encoding/hex"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/seal"
)

// Rotation is how far the stored values are from needing only the first key.
type Rotation struct {
	// Key is the first key's id.
	Key      string `json:"key"`
	Resealed int64  `json:"resealed"`
	// Left counts, by TABLE.COLUMN, the values that another key sealed.
	Left map[string]int64 `json:"left"`
	// Damaged is how many of those no key opens.
	Damaged int64 `json:"damaged"`
	// Replicas is how many running ones still seal with another key.
	Replicas int64 `json:"replicas"`
	// Done means that the other keys open nothing, and can be dropped.
	Done bool `json:"done"`
}

// InspectKeys reports what RotateKey would have to do.
func (s *Service) InspectKeys(ctx context.Context) (r Rotation, err error) {
	err = s.measure(ctx, &r)
	return r, err
}

func (s *Service) measure(ctx context.Context, r *Rotation) (err error) {
	id := s.Key.IDs()[0]
	r.Key = hex.EncodeToString(id)
	// The replicas first: one that stops in between has written all that it will.
	if r.Replicas, err = s.Store.CountReplicasWithOtherKeys(ctx, id); err != nil {
		return err
	}
	if r.Left, err = s.countSealed(ctx, stale, id); err != nil {
		return err
	}
	var left int64
	for _, count := range r.Left {
		left += count
	}
	r.Done = r.Replicas == 0 && left <= r.Damaged
	return nil
}

// RotateKey reseals every stored value with the first key. It keeps no state, so it can be stopped
// and run again. It changes nothing while a replica seals with another key, since that one may be
// unable to open the result.
func (s *Service) RotateKey(ctx context.Context) (Rotation, error) {
	r, err := s.InspectKeys(ctx)
	if err != nil {
		return r, err
	}
	tables, err := listTables(ctx, s.Store)
	if err != nil {
		return r, err
	}
	// A pass misses a row whose key changes under it.
	for before := int64(-1); !r.Done && r.Replicas == 0 && r.Resealed > before; {
		before, r.Damaged = r.Resealed, 0
		for _, t := range tables {
			for _, column := range t.sealed() {
				if err := s.resealColumn(ctx, t, column, &r); err != nil {
					return r, fmt.Errorf("re-encrypt %s.%s: %w", t.Name, column, err)
				}
			}
		}
		if err := s.measure(ctx, &r); err != nil {
			return r, err
		}
	}
	if !r.Done {
		return r, nil
	}
	return r, s.Store.ForgetOtherEncryptionKeys(ctx, s.Key.IDs()[0])
}

// staleRow has a value that is to be resealed, and Header tells that value from any later one.
type staleRow struct {
	At     cursor
	Header []byte
}

func (s *Service) resealColumn(ctx context.Context, t table, column string, r *Rotation) error {
	header := fmt.Sprintf("substr(%s, 1, %d)", quote(column), seal.HeaderSize)
	for after := cursor(nil); ; {
		query, args := t.pageQuery(header, stale(column), s.Key.IDs()[0], after, pageRows)
		rows, _ := s.Store.Pool.Query(ctx, query, args...)
		page, err := pgx.CollectRows(rows, pgx.RowToStructByPos[staleRow])
		if err != nil || len(page) == 0 {
			return err
		}
		for _, row := range page {
			// Both statements find nothing if the value has been replaced, so no write is lost and no lock is held.
			unchanged, args := t.compare(header+" = $1", []any{row.Header}, "=", row.At)
			var sealed []byte
			err := s.Store.Pool.QueryRow(ctx, fmt.Sprintf("SELECT %s FROM %s t WHERE %s", quote(column), quote(t.Name), unchanged), args...).Scan(&sealed)
			if db.Missing(err) {
				continue
			} else if err != nil {
				return err
			}
			if sealed, err = s.Key.Reseal(sealed); err != nil {
				r.Damaged++
				continue
			}
			update := fmt.Sprintf("UPDATE %s t SET %s = $%d WHERE %s", quote(t.Name), quote(column), len(args)+1, unchanged)
			result, err := s.Store.Pool.Exec(ctx, update, append(args, sealed)...)
			if err != nil {
				return err
			}
			r.Resealed += result.RowsAffected()
		}
		after = page[len(page)-1].At
	}
}
