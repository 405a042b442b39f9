package postgres_test

import (
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/postgres"
	"github.com/devboxes/devboxes/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func start(t *testing.T, dir string, settings ...string) *postgres.Server {
	t.Helper()
	testenv.RequirePostgres(t)
	server, err := postgres.Start(t.Context(), dir, settings...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	return server
}

func query(t *testing.T, address, statement string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), address)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), statement).ReadAll()
	require.NoError(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func TestServerIsPrivateWhateverItsSurroundings(t *testing.T) {
	t.Setenv("LC_ALL", "en_US.ISO-8859-1")
	t.Setenv("PGDATA", "/nonexistent")
	closed := t.TempDir()
	require.NoError(t, os.Chmod(closed, 0o700))
	dir := filepath.Join(closed, strings.Repeat("a long 'name' ", 15))
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "data.partial", "base"), 0o700), "an interrupted initdb")

	server := start(t, dir, "max_connections=17")
	assert.Equal(t, "UTF8", query(t, server.URL, "SHOW server_encoding"))
	assert.Equal(t, "17", query(t, server.URL, "SHOW max_connections"))
	assert.Equal(t, "127.0.0.1", query(t, server.URL, "SHOW listen_addresses"))

	stranger, err := url.Parse(server.URL)
	require.NoError(t, err)
	stranger.User = url.UserPassword(stranger.User.Username(), "mistaken")
	_, err = pgx.Connect(t.Context(), stranger.String())
	require.ErrorContains(t, err, "password authentication failed")

	for _, path := range []string{closed, dir, filepath.Join(dir, "password")} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, path)
	}

	pidFile, err := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid"))
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.Fields(string(pidFile))[0])
	require.NoError(t, err)
	group, err := syscall.Getpgid(pid)
	require.NoError(t, err)
	assert.NotEqual(t, syscall.Getpgrp(), group, "a terminal's Ctrl-C goes to our whole process group")
}

func TestDataSurvivesWhatAnEarlierOwnerLeft(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	left := start(t, dir)
	query(t, left.URL, "CREATE TABLE kept AS SELECT 'é' AS text; SELECT 1")

	second := start(t, dir)
	<-left.Done()
	assert.Equal(t, "é", query(t, second.URL, "SELECT text FROM kept"))
	require.NoError(t, second.Stop())

	// After a power cut, the number in the pid file belongs to another process.
	stale := strconv.Itoa(os.Getpid()) + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data", "postmaster.pid"), []byte(stale), 0o600))
	third := start(t, dir)
	assert.Equal(t, "é", query(t, third.URL, "SELECT text FROM kept"))

	require.NoError(t, postgres.Remove(t.Context(), dir))
	<-third.Done()
	assert.NoDirExists(t, dir)
}

func TestDataOfAnotherVersionIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "data"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data", "PG_VERSION"), []byte("99\n"), 0o600))
	_, err := postgres.Start(t.Context(), dir)
	require.ErrorContains(t, err, "made by Postgres 99, which is not installed")
}

func TestFailedStartQuotesTheLog(t *testing.T) {
	t.Parallel()
	testenv.RequirePostgres(t)
	_, err := postgres.Start(t.Context(), t.TempDir(), "max_connections=plenty")
	require.ErrorContains(t, err, `invalid value for parameter "max_connections"`)
}

func TestEachTestDatabaseIsEmpty(t *testing.T) {
	t.Parallel()
	for range 2 {
		assert.Equal(t, "300", query(t, testenv.Postgres(t), "CREATE TABLE once (); SHOW max_connections"))
	}
}
