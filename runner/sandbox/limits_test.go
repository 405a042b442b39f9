package sandbox_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// hog holds 256 MiB until it is killed.
const hog = `awk 'BEGIN { s = "x"; for (i = 0; i < 28; i++) s = s s; system("sleep 600") }'`

func requireCgroup(t *testing.T, box *sandbox.Sandbox) {
	t.Helper()
	if _, exit := run(t, box, sandbox.Command{Args: sh("test -d /sys/fs/cgroup")}); exit.Code != 0 {
		t.Skip("this user can have no cgroup")
	}
}

func TestMemoryLimit(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		box := r.open(t, sandbox.Limits{Memory: 64 << 20})

		_, exit := run(t, box, sandbox.Command{Args: sh(hog)})
		assert.Equal(t, sandbox.LimitMemory, exit.Limit)
		assert.Equal(t, "was killed: the sandbox's memory limit of 64 MiB", exit.String())

		_, exit = run(t, box, sandbox.Command{Args: sh(hog + "; exit 2")})
		assert.Equal(t, sandbox.LimitMemory, exit.Limit)
		assert.Equal(t, "exited with status 2 after a process was killed: the sandbox's memory limit of 64 MiB", exit.String())

		_, exit = run(t, box, sandbox.Command{Args: sh("kill -9 $$")})
		assert.Equal(t, sandbox.Exit{Code: 137}, exit, "an earlier kill must not be blamed")
	})
}

func TestMemoryLimitKillsTheGuest(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		box := r.open(t, sandbox.Limits{Memory: 32 << 20})
		requireCgroup(t, box)

		// Files in memory belong to no process, and this writer is smaller than the guest.
		exit, err := box.Exec(t.Context(), sandbox.Command{
			Args:    sh("echo 0 >/proc/self/oom_score_adj; exec dd if=/dev/zero of=/dev/shm/full bs=4096"),
			Timeout: time.Minute,
		})
		require.ErrorIs(t, err, sandbox.ErrOutOfMemory)
		require.ErrorContains(t, err, "raise its memory limit of 32 MiB")
		assert.Equal(t, sandbox.LimitMemory, exit.Limit)
	})
}

func TestProcessLimit(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		box := r.open(t, sandbox.Limits{Processes: 64})

		_, exit := run(t, box, sandbox.Command{Args: sh("for i in $(seq 80); do sleep 600 & done; wait")})
		assert.Equal(t, sandbox.LimitProcesses, exit.Limit)
		assert.Contains(t, exit.String(), "the sandbox's limit of 64 processes and threads")

		// The sleepers may still hold nearly every slot, and the guest must work all the same.
		require.NoError(t, box.WriteFile(t.Context(), "big", noise(8<<20)))
		content, err := box.ReadFile(t.Context(), "big", 8<<20)
		require.NoError(t, err)
		assert.Len(t, content, 8<<20)
	})
}

func TestCPULimit(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		box := r.open(t, sandbox.Limits{CPUs: 0.1})
		requireCgroup(t, box)

		_, exit := run(t, box, sandbox.Command{Args: sh("for i in 1 2; do while :; do :; done & done; wait"), Timeout: 3 * time.Second})
		assert.Equal(t, sandbox.LimitCPU, exit.Limit)
		assert.Equal(t, "was killed: its time limit of 3s, while held at the sandbox's CPU limit of 0.1", exit.String())

		_, exit = run(t, box, sandbox.Command{Args: sh("sleep 600"), Timeout: 3 * time.Second})
		assert.Equal(t, sandbox.LimitTime, exit.Limit)
	})
}

func TestLimitsBeyondTheMachineAreAllowed(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		assert.Equal(t, "ran", succeed(t, r.open(t, sandbox.Limits{CPUs: 1024, Memory: 1 << 42}), "echo ran"))
	})
}

func TestUnusableLimitsAreRefused(t *testing.T) {
	t.Parallel()
	driver := testenv.Bubblewrap(t)
	for message, limits := range map[string]sandbox.Limits{
		"a memory limit of 2 KiB is too low: give a sandbox at least 32 MiB": {Memory: 2048},
		"a CPU limit of -1 is out of range":                                  {CPUs: -1},
		"a CPU limit of NaN is out of range":                                 {CPUs: math.NaN()},
		"a process limit of 5 is out of range: choose from 64":               {Processes: 5},
	} {
		_, err := sandbox.Open(t.Context(), driver, sandbox.Spec{Limits: limits})
		assert.ErrorContains(t, err, message)
	}
}
