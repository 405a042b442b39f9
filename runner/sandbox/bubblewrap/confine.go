package bubblewrap

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/devboxes/devboxes/runner/guest"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// A confiner puts bwrap, which limits nothing itself, under a sandbox's limits.
type confiner interface {
	// confine completes bwrap's arguments for the sandbox whose folder is dir.
	confine(dir string, limits sandbox.Limits, bwrapArgs []string) (confined, error)
}

type confined struct {
	command []string
	// outOfMemory says whether it was the memory limit that sent the guest a SIGKILL.
	outOfMemory func() bool
}

// chooseConfiner returns the strictest confiner that works for this user on this machine.
func chooseConfiner() confiner {
	if parent, ok := findCgroups(); ok {
		return parent
	}
	if (userScope{}).works() {
		return userScope{}
	}
	return guestPatrol{}
}

// lastArgs end bwrap's arguments, once every mount point has been made.
var lastArgs = []string{"--remount-ro", "/", guest.Program}

// userScope has the user's systemd make a cgroup.
type userScope struct{}

// ownCgroup is shell text for the folder of the shell's cgroup.
const ownCgroup = cgroupRoot + `"$(sed -n 's/^0:://p' /proc/self/cgroup)"`

func (userScope) wrap(limits sandbox.Limits, script string) []string {
	return []string{
		"systemd-run", "--user", "--scope", "--quiet", "--collect",
		// Without this, systemd stops the whole scope when one process is killed for memory.
		"--property=Delegate=yes",
		fmt.Sprintf("--property=MemoryMax=%d", limits.Memory),
		"--property=MemorySwapMax=0",
		fmt.Sprintf("--property=TasksMax=%d", limits.Processes),
		fmt.Sprintf("--property=CPUQuota=%.0f%%", 100*limits.CPUs),
		"/bin/sh", "-c", script, "sh",
	}
}

// works looks inside a scope, because systemd silently skips limits that were not delegated to it.
func (u userScope) works() bool {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	limits := sandbox.Limits{Memory: sandbox.DefaultMemory, CPUs: sandbox.DefaultCPUs, Processes: sandbox.DefaultProcesses}
	args := u.wrap(limits, "cd "+ownCgroup+" && test -f memory.max && test -f pids.max && test -f cpu.max")
	return command(ctx, args).Run() == nil
}

func (u userScope) confine(_ string, limits sandbox.Limits, bwrapArgs []string) (confined, error) {
	script := "exec bwrap --ro-bind " + ownCgroup + " " + cgroupRoot + ` "$@"`
	return confined{
		command: slices.Concat(u.wrap(limits, script), bwrapArgs, lastArgs),
		// The scope's counters go with it. Nothing inside can kill process 1, which leaves the kernel.
		outOfMemory: func() bool { return true },
	}, nil
}

// guestPatrol leaves the limits to the guest, where no cgroup can be had.
type guestPatrol struct{}

func (guestPatrol) confine(_ string, limits sandbox.Limits, bwrapArgs []string) (confined, error) {
	return confined{
		command: slices.Concat([]string{"bwrap"}, bwrapArgs, lastArgs, []string{
			"-memory", strconv.FormatInt(limits.Memory, 10),
			"-cores", strconv.Itoa(int(math.Ceil(limits.CPUs))),
			"-processes", strconv.Itoa(limits.Processes),
		}),
		outOfMemory: func() bool { return false },
	}, nil
}
