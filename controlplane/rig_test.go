package controlplane_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/seal"
	"github.com/devboxes/devboxes/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// rig is a database and its first replica. A test fails if any replica logs an error that the
// test has not taken.
type rig struct {
	*replica
	t      *testing.T
	config controlplane.Config
	sql    *pgxpool.Pool
	log    *logBuffer
}

type replica struct {
	*controlplane.Server
	url  string
	stop func()
}

// option changes one replica's settings.
type option func(*controlplane.Config)

func withLease(lease time.Duration) option {
	return func(c *controlplane.Config) { c.Lease = lease }
}

func withParameter(name, value string) option {
	return func(c *controlplane.Config) {
		address, _ := url.Parse(c.DatabaseURL)
		query := address.Query()
		query.Set(name, value)
		address.RawQuery = query.Encode()
		c.DatabaseURL = address.String()
	}
}

func start(t *testing.T, options ...option) *rig {
	t.Helper()
	r := prepare(t, testenv.Migrated(t))
	r.replica = r.addReplica(options...)
	return r
}

// prepare returns a rig with no replica.
func prepare(t *testing.T, databaseURL string) *rig {
	t.Helper()
	r := &rig{t: t, log: &logBuffer{}}
	r.config = controlplane.Config{
		DatabaseURL: databaseURL, Key: seal.NewKey(), Egress: egress.Policy{Local: true}, Rate: 1e6,
		Logger: slog.New(slog.NewTextHandler(r.log, nil)),
	}
	var err error
	r.sql, err = pgxpool.New(t.Context(), r.config.DatabaseURL)
	require.NoError(t, err)
	t.Cleanup(r.sql.Close)
	withParameter("pool_max_conns", "6")(&r.config) // tests share one server's connections
	return r
}

func (r *rig) addReplica(options ...option) *replica {
	r.t.Helper()
	config := r.config
	for _, apply := range options {
		apply(&config)
	}
	server, err := controlplane.Open(r.t.Context(), config)
	require.NoError(r.t, err)
	listener := loopback(r.t)

	ctx, cancel := context.WithCancel(context.WithoutCancel(r.t.Context()))
	served := make(chan error)
	go func() { served <- server.Serve(ctx, listener) }()
	stop := sync.OnceFunc(func() {
		assert.NotContains(r.t, r.log.take(), "level=ERROR")
		cancel()
		assert.NoError(r.t, <-served)
		server.Close()
	})
	r.t.Cleanup(stop)
	return &replica{Server: server, url: "http://" + listener.Addr().String(), stop: stop}
}

func loopback(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

// addReaper starts a replica that looks for abandoned Runs often. It grants no lease, so none
// ends until a test says so.
func (r *rig) addReaper() { r.addReplica(withLease(240 * time.Millisecond)) }

func (r *rig) expireLeases() {
	r.exec("UPDATE runs SET lease_expires_at = now() - interval '1 second' WHERE state = 'running'")
}

func (r *rig) exec(statement string, args ...any) {
	r.t.Helper()
	_, err := r.sql.Exec(r.t.Context(), statement, args...)
	require.NoError(r.t, err)
}

func column[T any](r *rig, query string, args ...any) []T {
	r.t.Helper()
	rows, _ := r.sql.Query(r.t.Context(), query, args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(r.t, err)
	return values
}

// await waits for a query's one value to be true.
func (r *rig) await(query string, args ...any) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		var holds bool
		return r.sql.QueryRow(r.t.Context(), query, args...).Scan(&holds) == nil && holds
	}, patience, 10*time.Millisecond, query)
}

// patience only turns a hang into a failure.
const patience = time.Minute

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

// take returns what was logged since the last take.
func (b *logBuffer) take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.text.Reset()
	return b.text.String()
}

// call runs an operation that must succeed.
func call[Req, Res any](t *testing.T, rpc func(context.Context, *Req) (Res, error), req *Req) Res {
	t.Helper()
	res, err := rpc(t.Context(), req)
	require.NoError(t, err)
	return res
}

// refused runs an operation that must fail with that code and those words, and returns its message.
func refused[Req, Res any](t *testing.T, code connect.Code, words string, rpc func(context.Context, *Req) (Res, error), req *Req) string {
	t.Helper()
	_, err := rpc(t.Context(), req)
	refusal, ok := errors.AsType[*connect.Error](err)
	require.True(t, ok, "expected a refusal that says %q, got %v", words, err)
	assert.Equal(t, code, refusal.Code(), refusal.Message())
	assert.Contains(t, refusal.Message(), words)
	return refusal.Message()
}

type stream interface {
	Receive() bool
	Err() error
}

// endOf skips the rest of a stream, and returns why it ended.
func endOf(s stream) error {
	for {
		if !s.Receive() {
			return s.Err()
		}
	}
}

func assertProto(t *testing.T, want, got proto.Message) {
	t.Helper()
	assert.True(t, proto.Equal(want, got), "want %s\ngot  %s", prototext.Format(want), prototext.Format(got))
}

func each[T, U any](items []T, get func(T) U) []U {
	var values []U
	for _, item := range items {
		values = append(values, get(item))
	}
	return values
}
