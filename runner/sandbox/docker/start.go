package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/devboxes/devboxes/runner/guest"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/sandbox/internal/host"
)

// startTimeout bounds a start once the image is present.
const startTimeout = 2 * time.Minute

// Start pulls the image if the daemon lacks it, and starts a container with the guest copied in.
func (d *Driver) Start(ctx context.Context, id string, spec sandbox.Spec) (sandbox.Guest, error) {
	if _, err := d.fitDaemon(ctx); err != nil {
		return nil, err
	}
	image, err := d.ensureImage(ctx, spec.Image, spec.Progress)
	if err != nil {
		return nil, err
	}
	program, err := sandbox.FindGuestIn(d.config.GuestDir, image.Architecture)
	if err != nil {
		return nil, fmt.Errorf("cannot run the image %s: %w", spec.Image, err)
	}
	attached, err := d.run(ctx, id, image.ID, program, spec.Limits)
	if err != nil {
		return nil, fmt.Errorf("start a container from %s: %w", spec.Image, err)
	}
	return attached, nil
}

func (d *Driver) run(ctx context.Context, id, image, program string, limits sandbox.Limits) (*attachment, error) {
	// The daemon finishes a creation that its client gave up on, which could then come after Stop.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	name := containerName(id)
	if _, err := d.client.ContainerCreate(creating, d.containerConfig(id, image), hostConfig(limits), nil, nil, name); err != nil {
		return nil, err
	}

	ctx, cancel = context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := d.furnish(ctx, name, program); err != nil {
		return nil, err
	}
	attached, err := d.attach(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := d.client.ContainerStart(ctx, name, container.StartOptions{}); err != nil {
		_ = attached.Close()
		return nil, err
	}
	return attached, nil
}

// containerConfig keeps the image's user and environment, and nothing else that would run.
func (d *Driver) containerConfig(id, image string) *container.Config {
	return &container.Config{
		Image:       image,
		Hostname:    "sandbox",
		Entrypoint:  []string{guest.Program},
		WorkingDir:  guest.Workspace,
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Labels:      map[string]string{ownerLabel: d.config.Owner, sandboxLabel: id},
		OpenStdin:   true,
		// The guest's input ends with our connection, so the sandbox dies with the Runner.
		StdinOnce: true,
	}
}

func hostConfig(limits sandbox.Limits) *container.HostConfig {
	return &container.HostConfig{
		NetworkMode: "none",
		CapDrop:     []string{"ALL"},
		SecurityOpt: []string{"no-new-privileges"},
		// Any other log driver would write the guest's whole stream to disk.
		LogConfig: container.LogConfig{Type: "none"},
		// A daemon can be set to other defaults than these. The guest must be process 1, and must
		// find its own cgroup at /sys/fs/cgroup.
		Init:         new(false),
		IpcMode:      container.IPCModePrivate,
		CgroupnsMode: container.CgroupnsModePrivate,
		Resources: container.Resources{
			Memory:     limits.Memory,
			MemorySwap: limits.Memory,
			// Unlike NanoCPUs, a quota may be more than the machine has.
			CPUPeriod: host.Period,
			CPUQuota:  host.Quota(limits.CPUs),
			PidsLimit: new(int64(limits.Processes)),
		},
	}
}

// furnish copies in the guest, and the folders that the image's user must be able to write to.
func (d *Driver) furnish(ctx context.Context, name, program string) error {
	file, err := os.Open(program)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}

	// The guest is the last entry, so that its content can stream from the disk after the headers.
	var headers bytes.Buffer
	archive := tar.NewWriter(&headers)
	for _, header := range []tar.Header{
		{Typeflag: tar.TypeDir, Name: "/tmp", Mode: 0o1777},
		{Typeflag: tar.TypeDir, Name: guest.Workspace, Mode: 0o777},
		{Typeflag: tar.TypeDir, Name: path.Dir(guest.Program), Mode: 0o555},
		{Typeflag: tar.TypeDir, Name: guest.SpareHome, Mode: 0o777},
		{Typeflag: tar.TypeReg, Name: guest.Program, Mode: 0o555, Size: info.Size()},
	} {
		header.Name, header.ModTime = header.Name[1:], time.Now()
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
	}
	const block = 512
	trailer := make([]byte, -info.Size()&(block-1)+2*block)
	return d.client.CopyToContainer(ctx, name, "/", io.MultiReader(&headers, file, bytes.NewReader(trailer)), container.CopyToContainerOptions{})
}
