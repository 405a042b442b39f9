package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

const (
	idleTarget = 30.0
	// settle is how long the Runner is left alone before it counts as idle.
	settle = 3 * time.Second
	// noise is how much two peaks may differ with the garbage collector's timing alone.
	noise = 1.1
)

func (r *rig) idleMemory(ctx context.Context) ([]figure, error) {
	return r.idle(ctx, "Idle runner, before any Run")
}

func (r *rig) idle(ctx context.Context, name string) ([]figure, error) {
	select {
	case <-time.After(settle):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	resident, err := r.megabytes("VmRSS")
	own, ownErr := r.megabytes("RssAnon")
	return []figure{{
		name: name, measured: fmt.Sprintf("%.1f MB (%.1f MB not the program file)", resident, own), target: "under 30 MB", met: resident < idleTarget,
	}}, errors.Join(err, ownErr)
}

// busyMemory compares the Runner's peaks under a command that prints much and one that prints far more.
func (r *rig) busyMemory(ctx context.Context) ([]figure, error) {
	small, err := r.peakPrinting(ctx, 20_000_000)
	if err != nil {
		return nil, err
	}
	large, err := r.peakPrinting(ctx, 2_000_000_000)
	if err != nil {
		return nil, err
	}
	after, err := r.idle(ctx, "Idle runner, after all these Runs")
	return append([]figure{{
		name: "Runner's peak, 2 GB printed", measured: fmt.Sprintf("%.1f MB", large),
		baseline: fmt.Sprintf("20 MB printed: %.1f MB", small), target: "no growth", met: large <= small*noise,
	}}, after...), err
}

func (r *rig) peakPrinting(ctx context.Context, bytes int) (float64, error) {
	if err := r.commit(ctx, "chatty", fmt.Sprint("yes a line of output | head -c ", bytes)); err != nil {
		return 0, err
	}
	const resetPeak = "5"
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", r.runner.Pid), []byte(resetPeak), 0); err != nil {
		return 0, err
	}
	if _, err := r.Run(ctx, "", "create", "Print", "--blueprint", "chatty", "--wait"); err != nil {
		return 0, err
	}
	return r.megabytes("VmHWM")
}

// megabytes reads a size from the Runner's /proc/PID/status.
func (r *rig) megabytes(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.runner.Pid))
	if err != nil {
		return 0, err
	}
	var kibibytes float64
	_, value, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(value, &kibibytes)
	return kibibytes * 1024 / 1e6, err
}
