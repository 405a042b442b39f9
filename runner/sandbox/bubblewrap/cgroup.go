package bubblewrap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/sandbox/internal/host"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// cgroupList is a file in a sandbox's folder that names its cgroups, for whoever sweeps it.
	cgroupList = "cgroups"
	// unified stands for all controllers at once, which is how version 2 has them.
	unified = ""
)

var controllers = []string{"memory", "pids", "cpu"}

// cgroups maps each controller to the cgroup under which this process may make others.
type cgroups map[string]string

func findCgroups() (cgroups, bool) {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	own := map[string]string{}
	for line := range strings.Lines(string(membership)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				own[controller] = filepath.Join(cgroupRoot, controller, fields[2])
			}
		}
	}

	// In version 2 a cgroup with processes cannot pass controllers down, so an ancestor must do.
	for dir := own[unified]; strings.HasPrefix(dir, cgroupRoot); dir = filepath.Dir(dir) {
		enabled, _ := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control"))
		lacks := func(controller string) bool { return !slices.Contains(strings.Fields(string(enabled)), controller) }
		if !slices.ContainsFunc(controllers, lacks) && writable(dir) {
			return cgroups{unified: dir}, true
		}
	}

	parents := cgroups{}
	for _, controller := range controllers {
		if !writable(own[controller]) {
			return nil, false
		}
		parents[controller] = own[controller]
	}
	return parents, true
}

func writable(cgroup string) bool {
	const write = 0o2
	return syscall.Access(cgroup, write) == nil && syscall.Access(filepath.Join(cgroup, "cgroup.procs"), write) == nil
}

type setting struct {
	file, value string
	// optional is for a file that is absent where the kernel does not account for swap.
	optional bool
}

func settings(controller string, limits sandbox.Limits) []setting {
	memory, quota, period := fmt.Sprint(limits.Memory), fmt.Sprint(host.Quota(limits.CPUs)), fmt.Sprint(host.Period)
	pids := setting{file: "pids.max", value: fmt.Sprint(limits.Processes)}
	return map[string][]setting{
		unified:  {{file: "memory.max", value: memory}, {"memory.swap.max", "0", true}, {file: "cpu.max", value: quota + " " + period}, pids},
		"memory": {{file: "memory.limit_in_bytes", value: memory}, {"memory.memsw.limit_in_bytes", memory, true}},
		"cpu":    {{file: "cpu.cfs_period_us", value: period}, {file: "cpu.cfs_quota_us", value: quota}},
		"pids":   {pids},
	}[controller]
}

// joinScript moves the shell into each cgroup before "--", then becomes the command after it.
const joinScript = `while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"`

func (parents cgroups) confine(dir string, limits sandbox.Limits, bwrapArgs []string) (confined, error) {
	var made []string
	for controller, parent := range parents {
		cgroup := filepath.Join(parent, "devboxes-"+filepath.Base(dir))
		made = append(made, cgroup)
		if err := os.WriteFile(filepath.Join(dir, cgroupList), []byte(strings.Join(made, "\n")), 0o600); err != nil {
			return confined{}, err
		}
		if err := makeCgroup(cgroup, settings(controller, limits)); err != nil {
			return confined{}, err
		}
		// The guest reads the counters where a container would have them.
		bwrapArgs = append(bwrapArgs, "--ro-bind", cgroup, filepath.Join(cgroupRoot, controller))
	}
	return confined{
		command:     slices.Concat([]string{"/bin/sh", "-c", joinScript, "sh"}, made, []string{"--", "bwrap"}, bwrapArgs, lastArgs),
		outOfMemory: func() bool { return slices.ContainsFunc(made, killedForMemory) },
	}, nil
}

func makeCgroup(cgroup string, settings []setting) error {
	if err := os.MkdirAll(cgroup, 0o755); err != nil {
		return err
	}
	for _, s := range settings {
		file := filepath.Join(cgroup, s.file)
		if _, err := os.Stat(file); err != nil && s.optional {
			continue
		}
		if err := os.WriteFile(file, []byte(s.value), 0o644); err != nil {
			return err
		}
	}
	return nil
}

var oomKills = regexp.MustCompile(`(?m)^oom_kill [1-9]`)

func killedForMemory(cgroup string) bool {
	return slices.ContainsFunc([]string{"memory.events", "memory.oom_control"}, func(file string) bool {
		counters, _ := os.ReadFile(filepath.Join(cgroup, file))
		return oomKills.Match(counters)
	})
}

// removeCgroups fails while a cgroup has members, and succeeds when tried again later.
func removeCgroups(dir string) error {
	list, _ := os.ReadFile(filepath.Join(dir, cgroupList))
	for line := range strings.Lines(string(list)) {
		cgroup := strings.TrimSuffix(line, "\n")
		if err := os.Remove(cgroup); err != nil && !errors.Is(err, fs.ErrNotExist) {
			killMembers(cgroup)
			return err
		}
	}
	return nil
}

// killMembers is for the half-made sandbox of a Runner that died while bwrap was setting it up.
func killMembers(cgroup string) {
	members, _ := os.ReadFile(filepath.Join(cgroup, "cgroup.procs"))
	for member := range strings.FieldsSeq(string(members)) {
		if pid, _ := strconv.Atoi(member); pid > 1 {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}
