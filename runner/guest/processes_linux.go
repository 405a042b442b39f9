package guest

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
)

type process struct {
	pid, group, session, threads int
}

// processes lists what /proc shows of the sandbox, less the guest.
func processes() []process {
	entries, _ := os.ReadDir("/proc")
	var all []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == 1 {
			continue
		}
		// The fields of proc_pid_stat(5), counted from the one after the program's name.
		const group, session, threads = 2, 3, 17
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > threads {
			all = append(all, process{pid, int(number(fields[group])), int(number(fields[session])), int(number(fields[threads]))})
		}
	}
	return all
}

// memory is the bytes that the process holds and that the kernel could not drop.
func (p process) memory() int64 {
	return counter("RssAnon:", "/proc/"+strconv.Itoa(p.pid)+"/status") << 10
}

// killSession kills a command's process group, and the groups that it started in turn, as
// timeout(1) and shells with job control do.
func killSession(leader int) {
	_ = syscall.Kill(-leader, syscall.SIGKILL)
	for _, p := range processes() {
		if p.session == leader && p.group > 1 {
			_ = syscall.Kill(-p.group, syscall.SIGKILL)
		}
	}
}

// counter returns the number after key in the first of the files that can be read, or 0.
func counter(key string, files ...string) int64 {
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			continue
		}
		for line := range strings.Lines(string(content)) {
			if fields := strings.Fields(line); len(fields) > 1 && fields[0] == key {
				return number(fields[1])
			}
		}
		break
	}
	return 0
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
