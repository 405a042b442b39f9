// Package host holds what the drivers that run sandboxes on this machine have in common.
package host

import (
	"fmt"
	"sync"
	"syscall"

	"github.com/docker/go-units"

	"github.com/devboxes/devboxes/runner/guest"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// MinFreeDisk is the free space below which a host takes no more sandboxes.
const MinFreeDisk = 2 << 30

// CheckDisk fails if the disk that holds dir is nearly full. It passes a disk that it cannot see.
func CheckDisk(dir string) error {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) == nil {
		if free := float64(disk.Bavail) * float64(disk.Bsize); free < MinFreeDisk {
			return fmt.Errorf("the disk that holds %s has %s free and sandboxes need %s: %w",
				dir, units.BytesSize(free), units.BytesSize(MinFreeDisk), sandbox.ErrDiskFull)
		}
	}
	return nil
}

// Quota is the microseconds of CPU time that cpus allows in each Period.
func Quota(cpus float64) int64 { return int64(cpus * float64(Period)) }

// Period is guest.CPUPeriod in the microseconds that cgroups take.
const Period = int64(guest.CPUPeriod / 1000)

// maxStderr is enough for the cause of a crash, which comes first.
const maxStderr = 1 << 10

// Stderr keeps the start of what a guest, or whatever launches it, writes to standard error.
type Stderr struct {
	mu   sync.Mutex
	text []byte
}

func (s *Stderr) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = append(s.text, p[:min(len(p), maxStderr-len(s.text))]...)
	return len(p), nil
}

// Exited describes a guest that exited with code.
func (s *Stderr) Exited(code int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.text) == 0 {
		return fmt.Errorf("its first process exited with status %d", code)
	}
	return fmt.Errorf("its first process exited with status %d: %s", code, guest.Printable(string(s.text)))
}

// CodeKilled is the status of a guest that SIGKILL ended.
const CodeKilled = 128 + int(syscall.SIGKILL)
