package up_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/seal"
)

func TestTheKeyIsRotatedAndAStartFinishesARotationThatCrashed(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	assert.Contains(t, m.fails("server", "rotate-key"), "has no data")
	running := m.up("--no-runner")
	stored := func() string {
		text, err := os.ReadFile(running.KeyFile)
		require.NoError(t, err)
		return string(text)
	}
	first := stored()
	assert.Contains(t, m.fails("server", "rotate-key"), "stop it")
	running.kill() // so it still counts as a replica

	m.ok("server", "rotate-key")
	second := stored()
	assert.NotEqual(t, first, second)
	assert.Len(t, strings.Fields(second), 1)

	third := seal.NewKey().Encode() + "\n"
	require.NoError(t, os.WriteFile(running.KeyFile, []byte(third+second), 0o600))
	m.up("--no-runner")
	assert.Equal(t, third, stored())
	m.ok("whoami")
}
