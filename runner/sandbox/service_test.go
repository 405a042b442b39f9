package sandbox_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/sandbox"
)

// forEachPlace runs a test with a service in the sandbox and, where there are images, beside it.
func forEachPlace(t *testing.T, test func(t *testing.T, box *sandbox.Sandbox, service func(script string) sandbox.Service)) {
	conform(t, func(t *testing.T, r rig) {
		box, err := sandbox.Open(t.Context(), r.driver(t), sandbox.Spec{Image: r.Image, Network: newNetwork(t, nil), Aliases: []string{"db"}})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, box.Close()) })
		test(t, box, func(script string) sandbox.Service {
			if r.Image == "" {
				return sandbox.Service{Command: script, Output: io.Discard}
			}
			return sandbox.Service{Spec: sandbox.Spec{Image: r.Image}, Command: "sh -c '" + script + "'", Output: io.Discard}
		})
	})
}

func TestAServiceIsOnTheLoopbackOnceItIsReady(t *testing.T) {
	forEachPlace(t, func(t *testing.T, box *sandbox.Sandbox, service func(string) sandbox.Service) {
		web := service(`cd /tmp; sleep 0.3; echo $GREETING >index.html; exec busybox httpd -f -p 127.0.0.1:8080`)
		web.Port, web.Env = 8080, []string{"GREETING=hello"}
		require.NoError(t, box.Serve(t.Context(), web))
		assert.Equal(t, "hello", succeed(t, box, "busybox wget -qO- http://db:8080"))

		daemon := service(`mkdir /tmp/www; cd /tmp/www; busybox httpd -p 8081; (sleep 0.3; echo late >index.html) &`)
		daemon.Ready = "test -s /tmp/www/index.html"
		require.NoError(t, box.Serve(t.Context(), daemon))
		assert.Equal(t, "late", succeed(t, box, "busybox wget -qO- http://localhost:8081"))
	})
}

func TestAServiceThatFailsSaysHow(t *testing.T) {
	forEachPlace(t, func(t *testing.T, box *sandbox.Sandbox, service func(string) sandbox.Service) {
		var output bytes.Buffer
		var failure *sandbox.ServiceError
		broken := service("echo no password >&2; exit 3")
		broken.Port, broken.Output = 5432, &output
		require.ErrorAs(t, box.Serve(t.Context(), broken), &failure)
		assert.Equal(t, "exited with status 3", failure.Why)
		assert.Equal(t, "no password\n", output.String())

		unchecked := service("sleep 600")
		unchecked.Ready = "no-such-check"
		require.ErrorAs(t, box.Serve(t.Context(), unchecked), &failure)
		assert.Regexp(t, "cannot become ready.*no-such-check", failure.Why)

		again := service("sleep 600")
		again.Port = 5432
		require.ErrorAs(t, box.Serve(t.Context(), again), &failure)
		assert.Contains(t, failure.Why, "the port 5432, which another service has")

		stopped := make(chan error, 1)
		brief := service("busybox nc -l -p 9000 -e true; exit 4")
		brief.Port, brief.Stopped = 9000, func(why error) { stopped <- why }
		require.NoError(t, box.Serve(t.Context(), brief))
		succeed(t, box, "busybox nc localhost 9000")
		assert.EqualError(t, <-stopped, "it exited with status 4")
	})
}

func TestASlowServiceSaysWhatIsAwaited(t *testing.T) {
	forEachPlace(t, func(t *testing.T, box *sandbox.Sandbox, service func(string) sandbox.Service) {
		ctx, giveUp := context.WithCancelCause(t.Context())
		defer giveUp(nil)
		astray := service("exec busybox httpd -f -p 127.0.0.1:8080")
		astray.Port, astray.Waiting = 8000, func(lacking string) { giveUp(errors.New(lacking)) }
		assert.EqualError(t, box.Serve(ctx, astray), "nothing listens on the port 8000 (open ports: 8080)")
	})
}

func TestPathCanExtendTheImages(t *testing.T) {
	conform(t, func(t *testing.T, r rig) {
		box := r.open(t, sandbox.Limits{})
		output, _ := run(t, box, sandbox.Command{Args: sh(`echo "$PATH $OTHER"`), Env: []string{"PATH=~/a:$HOME/b:${TOOLS}/c:$PATH", "TOOLS=/mine", "OTHER=$PATH"}})
		assert.Equal(t, succeed(t, box, "echo $HOME/a:$HOME/b:/mine/c:$PATH")+" $PATH\n", output)
	})
}
