package docker_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"os/exec"
	"strconv"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
)

func dockerCLI(b *testing.B, args ...string) {
	b.Helper()
	output, err := exec.CommandContext(b.Context(), "docker", append([]string{"--host", testenv.Docker(b).Host}, args...)...).CombinedOutput()
	require.NoError(b, err, string(output))
}

// BenchmarkExec times "sh -c true" in a running container.
func BenchmarkExec(b *testing.B) {
	driver := newDriver(b)
	box := open(b, driver, sandbox.Spec{Image: testImage(b)})
	id, api := inspect(b, driver).ID, testenv.Docker(b).Client

	b.Run("guest", func(b *testing.B) {
		for b.Loop() {
			succeed(b, box, "true")
		}
	})
	b.Run("docker exec API", func(b *testing.B) {
		for b.Loop() {
			created, err := api.ContainerExecCreate(b.Context(), id, container.ExecOptions{Cmd: []string{"sh", "-c", "true"}, AttachStdout: true})
			require.NoError(b, err)
			attached, err := api.ContainerExecAttach(b.Context(), created.ID, container.ExecAttachOptions{})
			require.NoError(b, err)
			_, err = io.Copy(io.Discard, attached.Reader)
			require.NoError(b, err)
			attached.Close()
		}
	})
	b.Run("docker exec", func(b *testing.B) {
		for b.Loop() {
			dockerCLI(b, "exec", id, "sh", "-c", "true")
		}
	})
}

// BenchmarkOpen times a new container up to the end of its first command. Removal is not timed.
func BenchmarkOpen(b *testing.B) {
	driver, image := newDriver(b), testImage(b)
	b.Run("guest", func(b *testing.B) {
		for b.Loop() {
			box := open(b, driver, sandbox.Spec{Image: image})
			succeed(b, box, "true")
			b.StopTimer()
			require.NoError(b, box.Close())
			b.StartTimer()
		}
	})
	b.Run("docker run", func(b *testing.B) {
		name := "devboxes-baseline-" + rand.Text()
		for b.Loop() {
			dockerCLI(b, "run", "--name", name, "--network", "none", image, "sh", "-c", "true")
			b.StopTimer()
			dockerCLI(b, "rm", name)
			b.StartTimer()
		}
	})
}

// BenchmarkStream times a command's output and input.
func BenchmarkStream(b *testing.B) {
	const mebibytes = 64
	driver := newDriver(b)
	box := open(b, driver, sandbox.Spec{Image: testImage(b)})
	produce := []string{"dd", "if=/dev/zero", "bs=1M", "count=" + strconv.Itoa(mebibytes)}
	consume := []string{"dd", "of=/dev/null", "bs=1M"}
	payload := make([]byte, mebibytes<<20)

	each := func(name string, transfer func(context.Context) error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(mebibytes << 20)
			for b.Loop() {
				require.NoError(b, transfer(b.Context()))
			}
		})
	}
	each("guest out", func(ctx context.Context) error {
		_, err := box.Exec(ctx, sandbox.Command{Args: produce, Stdout: io.Discard})
		return err
	})
	each("guest in", func(ctx context.Context) error {
		_, err := box.Exec(ctx, sandbox.Command{Args: consume, Stdin: bytes.NewReader(payload)})
		return err
	})
	baseline := append([]string{"--host", testenv.Docker(b).Host, "exec", inspect(b, driver).ID}, produce...)
	each("docker exec out", func(ctx context.Context) error { return exec.CommandContext(ctx, "docker", baseline...).Run() })
}
