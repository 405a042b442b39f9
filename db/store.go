// Package db is the control plane's only state: its migrations, and the queries that sqlc
// generates from queries/.
package db

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Store runs queries on a pool of connections.
type Store struct {
	*Queries
	Pool *pgxpool.Pool
}

// Tx runs queries in one transaction.
type Tx struct {
	*Queries
	// Raw is for inserting jobs in the same transaction.
	Raw pgx.Tx
}

// Open connects to Postgres and brings its schema up to date.
func Open(ctx context.Context, url string) (*Store, error) {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("read the database URL: %w", err)
	}
	if err := migrate(ctx, pool); err != nil {
		pool.Close()
		return nil, err
	}
	return &Store{Queries: New(pool), Pool: pool}, nil
}

// InTx commits what do wrote, unless it fails. Use only tx inside it: waiting for a second
// connection while holding one can exhaust the pool.
func (s *Store) InTx(ctx context.Context, do func(tx Tx) error) error {
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		return do(Tx{Queries: New(tx), Raw: tx})
	})
}

// Missing reports whether a query for one row found none.
func Missing(err error) bool { return errors.Is(err, pgx.ErrNoRows) }
