package sandbox_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// onEachDriver is conform for a benchmark.
func onEachDriver(b *testing.B, bench func(*testing.B, sandbox.Driver, string)) {
	b.Run("docker", func(b *testing.B) {
		daemon := testenv.Docker(b)
		image, err := daemon.Image(b.Context())
		testenv.Require(b, err)
		driver, err := rig{Owner: rand.Text(), GuestDir: testenv.Guest(b), DockerHost: daemon.Host}.newDriver()
		require.NoError(b, err)
		bench(b, driver, image)
	})
	b.Run("bubblewrap", func(b *testing.B) { bench(b, testenv.Bubblewrap(b), "") })
}

// BenchmarkOpenWithNetwork times what a Network adds to a start. Removal is not timed.
func BenchmarkOpenWithNetwork(b *testing.B) {
	onEachDriver(b, func(b *testing.B, driver sandbox.Driver, image string) {
		each := func(name string, network sandbox.Network) {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					box, err := sandbox.Open(b.Context(), driver, sandbox.Spec{Image: image, Network: network})
					require.NoError(b, err)
					b.StopTimer()
					require.NoError(b, box.Close())
					b.StartTimer()
				}
			})
		}
		each("without", nil)
		each("with", newNetwork(b, nil))
	})
}

// BenchmarkRelay times a download through a connection, beside the same bytes as a command's input.
func BenchmarkRelay(b *testing.B) {
	payload := make([]byte, 64<<20)
	onEachDriver(b, func(b *testing.B, driver sandbox.Driver, image string) {
		box, err := sandbox.Open(b.Context(), driver, sandbox.Spec{Image: image, Network: newNetwork(b, map[string]map[uint16]handler{
			"bulk.test": {1: func(_ context.Context, conn sandbox.Conn) { _, _ = conn.Write(payload) }},
		})})
		require.NoError(b, err)
		defer box.Close()
		each := func(name, script string, input []byte) {
			b.Run(name, func(b *testing.B) {
				b.SetBytes(int64(len(payload)))
				for b.Loop() {
					exit, err := box.Exec(b.Context(), sandbox.Command{Args: sh(script), Stdin: bytes.NewReader(input), Stdout: io.Discard})
					require.NoError(b, err)
					require.Zero(b, exit.Code)
				}
			})
		}
		const consume = "busybox dd of=/dev/null bs=1M"
		each("input", consume, payload)
		each("connection", "busybox nc bulk.test 1 -e "+consume, nil)
	})
}
