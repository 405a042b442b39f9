package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/hosts"
	"github.com/devboxes/devboxes/runner/gateway"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/sandbox/bubblewrap"
	"github.com/devboxes/devboxes/runner/sandbox/docker"
)

const placeholder = "bench-placeholder"

// A way is how the client reaches the site.
type way int

const (
	direct way = iota // outside any sandbox
	bare              // over the client's own input and output, which the guest carries
	passed            // through the gateway, with TLS untouched
	keyed             // through the gateway, which ends TLS, swaps a placeholder and masks the answer
	ways
)

// timings are the median times of a request by each way, on one driver.
type timings struct {
	driver string
	by     [ways]time.Duration
}

// timeWays has the ways take turns. In each turn the client fetches size bytes count times.
func (r *rig) timeWays(ctx context.Context, size, count int) ([]timings, error) {
	onDocker, err := docker.New(docker.Config{Owner: rand.Text(), Host: r.docker.Host, GuestDir: r.Bin})
	if err != nil {
		return nil, err
	}
	onBubblewrap, err := bubblewrap.New(bubblewrap.Config{Owner: rand.Text(), DataDir: filepath.Join(r.Dir, "bubblewrap"), GuestDir: r.Bin})
	if err != nil {
		return nil, err
	}
	all := []timings{{driver: "Docker"}, {driver: "bubblewrap"}}
	for i, driver := range []sandbox.Driver{onDocker, onBubblewrap} {
		if all[i].by, err = r.timeWaysOn(ctx, driver, size, count); err != nil {
			return nil, fmt.Errorf("on %s: %w", all[i].driver, err)
		}
	}
	return all, nil
}

func (r *rig) timeWaysOn(ctx context.Context, driver sandbox.Driver, size, count int) (medians [ways]time.Duration, err error) {
	open, openErr := hosts.Parse(r.site.address(openHost))
	bound, boundErr := hosts.Parse(r.site.address(keyedHost))
	client, err := os.Open(r.site.client)
	if err := errors.Join(openErr, boundErr, err); err != nil {
		return medians, err
	}
	defer client.Close()
	network := gateway.New(gateway.Config{
		Allow: []hosts.Pattern{open}, Egress: egress.Policy{Local: true},
		Credentials: []gateway.Credential{{Host: bound, Placeholder: placeholder, Value: r.site.secret}},
	})
	defer network.Close()
	box, err := sandbox.Open(ctx, driver, sandbox.Spec{Image: r.image, Network: network})
	if err != nil {
		return medians, err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	if _, err := box.Exec(ctx, sandbox.Command{Args: []string{"sh", "-c", "cat >client && chmod +x client"}, Stdin: client}); err != nil {
		return medians, err
	}

	var took [ways]samples
	for range 1 + rounds {
		for by := range ways {
			turn, err := r.site.fetch(ctx, box, by, size, count)
			if err != nil {
				return medians, err
			}
			took[by] = append(took[by], turn.median())
		}
	}
	for by := range ways {
		medians[by] = took[by].median()
	}
	return medians, nil
}

// fetch runs the client once, and returns its own times.
func (s *site) fetch(ctx context.Context, box *sandbox.Sandbox, by way, size, count int) (samples, error) {
	host := [ways]string{direct: "127.0.0.1", bare: openHost, passed: openHost, keyed: keyedHost}[by]
	var report strings.Builder
	cmd := sandbox.Command{
		Args: []string{"./client", "-n", strconv.Itoa(count), fmt.Sprint("-stdio=", by == bare), s.url(host, size)},
		Env:  []string{"ROOT=" + s.root, "KEY=" + placeholder}, Stdout: &report, Stderr: &report,
	}
	if by == bare {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Listener.Addr().String())
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		cmd.Stdin, cmd.Stdout = conn, conn
	}
	var err error
	if by == direct {
		outside := exec.CommandContext(ctx, s.client, cmd.Args[1:]...)
		outside.Env, outside.Stderr = cmd.Env, &report
		err = outside.Run()
	} else {
		_, err = box.Exec(ctx, cmd)
	}
	var took samples
	for line := range strings.FieldsSeq(report.String()) {
		if nanoseconds, err := strconv.ParseInt(line, 10, 64); err == nil {
			took = append(took, time.Duration(nanoseconds))
		}
	}
	if err != nil || len(took) != 1+count {
		return nil, errors.Join(fmt.Errorf("the client failed: %s", &report), err)
	}
	return took, nil
}
