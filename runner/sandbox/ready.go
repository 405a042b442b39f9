package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devboxes/devboxes/runner/guest"
)

const (
	// readyTimeout lets a database or a JVM make its first start on a busy machine.
	readyTimeout = 3 * time.Minute
	checkTimeout = 30 * time.Second
	// slowStart is when a person begins to wonder.
	slowStart = 5 * time.Second
	// A quick Service is seen at once, and a slow one is left its CPU.
	firstPause, longestPause = 20 * time.Millisecond, 500 * time.Millisecond
	// maxSocketTable is some 25,000 sockets.
	maxSocketTable = 4 << 20
)

// A probe tells whether a Service is ready: it listens on one of ports, and check passes.
type probe struct {
	ports []uint16
	check Command
}

func probeFor(service Service, image Image, run Command) probe {
	p := probe{check: Command{Dir: run.Dir, Env: run.Env, Timeout: checkTimeout}}
	if service.Port != 0 {
		p.ports = []uint16{service.Port}
	}
	switch {
	case service.Ready != "":
		p.check.Args = []string{"sh", "-c", service.Ready}
	case service.Port != 0:
	case len(image.Healthcheck) > 0:
		p.check.Args = image.Healthcheck
	default:
		p.ports = image.Ports
	}
	return p
}

func (p probe) await(ctx context.Context, box *Sandbox, waiting func(lacking string)) error {
	started := time.Now()
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		lacking, hopeless, err := p.look(ctx, box)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil, lacking == "":
			return err
		case hopeless:
			return &ServiceError{"cannot become ready: " + lacking}
		case time.Since(started) > readyTimeout:
			return &ServiceError{fmt.Sprintf("was not ready in %s: %s", readyTimeout, lacking)}
		case time.Since(started) > slowStart && waiting != nil:
			waiting(lacking)
			waiting = nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// look says what keeps the Service from being ready, and whether waiting could mend that.
func (p probe) look(ctx context.Context, box *Sandbox) (lacking string, hopeless bool, err error) {
	if len(p.ports) > 0 {
		open, err := box.listening(ctx)
		if err != nil {
			return "", false, err
		}
		if !slices.ContainsFunc(p.ports, func(port uint16) bool { return slices.Contains(open, port) }) {
			return fmt.Sprintf("nothing listens on the port %s (open ports: %s)", showPorts(p.ports), showPorts(open)), false, nil
		}
	}
	if len(p.check.Args) == 0 {
		return "", false, nil
	}
	said := &opening{}
	p.check.Stdout = said
	exit, err := box.Exec(ctx, p.check)
	if err != nil || exit.Code == 0 {
		return "", false, err
	}
	return strings.TrimSuffix(fmt.Sprintf("its readiness check %s: %s", exit, guest.Printable(said.String())), ": "), exit.Code == CodeNotFound, nil
}

func showPorts(ports []uint16) string {
	const most = 20
	ports = slices.Compact(slices.Sorted(slices.Values(ports)))
	return cmp.Or(strings.Trim(fmt.Sprint(ports[:min(len(ports), most)]), "[]"), "none")
}

// listening returns the ports of the sandbox's own servers. It reads the kernel's table, as a
// connection that is opened and dropped makes some servers log an error, or ban its source.
func (s *Sandbox) listening(ctx context.Context) (ports []uint16, err error) {
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		rows, err := s.ReadFile(ctx, table, maxSocketTable)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for row := range strings.Lines(string(rows)) {
			const local, state, listen = 1, 3, "0A"
			const relayed, resolver = "807F", "3500007F" // 127.128.x.x and 127.0.0.53, backwards
			if fields := strings.Fields(row); len(fields) > state && fields[state] == listen {
				address, port, _ := strings.Cut(fields[local], ":")
				if number, err := strconv.ParseUint(port, 16, 16); err == nil && !strings.HasSuffix(address, relayed) && address != resolver {
					ports = append(ports, uint16(number))
				}
			}
		}
	}
	return ports, nil
}

// opening keeps the start of what is written to it.
type opening struct{ strings.Builder }

func (o *opening) Write(p []byte) (int, error) {
	const most = 500
	o.Builder.Write(p[:min(len(p), most-o.Len())])
	return len(p), nil
}
