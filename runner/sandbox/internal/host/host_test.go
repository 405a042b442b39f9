package host_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/runner/sandbox/internal/host"
)

func TestFullDiskIsRefused(t *testing.T) {
	// A file system of the kernel's own has no free space.
	full := map[string]string{"linux": "/proc", "darwin": "/dev"}[runtime.GOOS]
	assert.EqualError(t, host.CheckDisk(full), "the disk that holds "+full+" has 0B free and sandboxes need 2GiB: free some space")
}

func TestStderrKeepsOnlyItsStart(t *testing.T) {
	var stderr host.Stderr
	for _, text := range []string{"panic:\ncause ", strings.Repeat("x", 1<<20), "end"} {
		n, _ := stderr.Write([]byte(text))
		assert.Equal(t, len(text), n)
	}
	assert.Regexp(t, "^its first process exited with status 2: panic: cause x{900,1000}$", stderr.Exited(2).Error())
}
