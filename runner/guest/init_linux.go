package guest

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
)

// spareThreads is how many threads the guest starts before any command runs. Threads count against
// the process limit, and Go dies if it cannot start one when a command has used that limit up.
const spareThreads = 16

// initProcess does the duties of process 1: it starts commands and reaps every process that ends.
type initProcess struct {
	// oomScore is /proc/self/oom_score_adj, or nil where the kernel does not offer it.
	oomScore *os.File
	ownScore []byte

	mu      sync.Mutex
	waiting map[int]chan<- syscall.WaitStatus
}

func becomeInit() (*initProcess, error) {
	p := &initProcess{waiting: map[int]chan<- syscall.WaitStatus{}}
	const scoreFile = "/proc/self/oom_score_adj"
	p.ownScore, _ = os.ReadFile(scoreFile)
	p.oomScore, _ = os.OpenFile(scoreFile, os.O_WRONLY, 0)

	// Commands run as our user. This keeps them out of our memory, and out of /proc/1/fd/1, which
	// scripts written for containers like to log to.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return nil, fmt.Errorf("hide from commands: %w", errno)
	}
	// Every signal is caught and dropped. Commands would inherit signals that were ignored.
	signal.Notify(make(chan os.Signal, 1))

	runtime.GOMAXPROCS(2)
	reserveThreads()

	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			p.reap()
		}
	}()
	return p, nil
}

// reserveThreads relies on the runtime keeping the threads that it has made.
func reserveThreads() {
	var locked sync.WaitGroup
	locked.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

// start runs a program in a session of its own, and returns where its status will arrive.
func (p *initProcess) start(program string, args []string, attr *syscall.ProcAttr) (int, <-chan syscall.WaitStatus, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	// The command inherits the highest score, so the kernel kills it for memory before the guest.
	if p.oomScore != nil {
		_, _ = p.oomScore.WriteString("1000")
		defer func() { _, _ = p.oomScore.Write(p.ownScore) }()
	}
	attr.Sys = &syscall.SysProcAttr{Setsid: true}
	pid, err := syscall.ForkExec(program, args, attr)
	if err != nil {
		return 0, nil, err
	}
	status := make(chan syscall.WaitStatus, 1)
	p.waiting[pid] = status
	return pid, status, nil
}

func (p *initProcess) reap() {
	for p.reapOne() {
	}
}

// reapOne unlocks between processes, so that a storm of orphans cannot hold up a new command.
func (p *initProcess) reapOne() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	var status syscall.WaitStatus
	pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
	if waiter, ok := p.waiting[pid]; ok {
		delete(p.waiting, pid)
		waiter <- status
	}
	return pid > 0
}
