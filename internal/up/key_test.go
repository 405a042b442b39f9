package up_test

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zalando/go-keyring"

	"github.com/devboxes/devboxes/internal/cli/home"
	"github.com/devboxes/devboxes/internal/up"
)

func TestKeyStaysInTheKeyring(t *testing.T) {
	m := newMachine(t)
	t.Setenv("PATH", m.bin+":"+os.Getenv("PATH"))
	keyring.MockInit()
	env := map[string]string{"DBUS_SESSION_BUS_ADDRESS": "unused by the mock"}
	config := up.Config{
		Home: home.Dir(m.home), Listen: "127.0.0.1:0", NoRunner: true,
		Getenv: func(name string) string { return env[name] }, Logger: slog.New(slog.DiscardHandler),
	}
	for _, rotated := range []bool{false, true} {
		if rotated {
			rotation, err := up.RotateKey(t.Context(), config.Home)
			require.NoError(t, err)
			assert.True(t, rotation.Done && rotation.Resealed > 0, rotation)
		}
		instance, err := up.Start(t.Context(), config)
		require.NoError(t, err)
		require.NoError(t, instance.Stop())
		assert.Empty(t, instance.KeyFile)
	}

	keyring.MockInitWithError(errors.New("locked"))
	_, err := up.Start(t.Context(), config)
	require.ErrorContains(t, err, "from the system keyring")
	keyring.MockInit() // empty
	_, err = up.Start(t.Context(), config)
	require.ErrorContains(t, err, "it is missing")
	assert.NoFileExists(t, filepath.Join(m.home, "up", "key"))
}

func TestSilentKeyringLeavesTheKeyInAFile(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere the keyring cannot be pointed at a stand-in")
	}
	t.Parallel()
	m := newMachine(t)
	bus, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer bus.Close()
	_, port, _ := net.SplitHostPort(bus.Addr().String())
	m.env = append(m.env, "DEVBOXES_KEYRING=", "DBUS_SESSION_BUS_ADDRESS=tcp:host=127.0.0.1,port="+port)
	assert.FileExists(t, m.up("--no-runner").KeyFile)
}
