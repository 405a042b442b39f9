package docker_test

import (
	"context"
	"io"
	"testing"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	privileges = `echo $(id -u) $(awk '/CapEff|NoNewPrivs/ {print $2}' /proc/self/status)`
	// CHOWN, DAC_OVERRIDE, FOWNER, SETGID and SETUID.
	asOwner = "0 00000000000000cb 1"
)

func TestWhatAnInstallerLeavesIsNeitherPrivilegedNorAnImage(t *testing.T) {
	t.Parallel()
	driver, name, key := newDriver(t), testImage(t, "USER 1000"), "installed"
	installer := open(t, driver, sandbox.Spec{Image: name, Role: sandbox.RoleInstall})
	assert.Equal(t, asOwner, succeed(t, installer, "echo yes >/etc/installed; "+privileges))
	require.NoError(t, installer.Keep(t.Context(), key))
	t.Cleanup(func() { assert.NoError(t, driver.Forget(context.WithoutCancel(t.Context()), key)) })

	worker := open(t, driver, sandbox.Spec{Image: name, Snapshot: key})
	assert.Equal(t, "yes\n1000 0000000000000000 1", succeed(t, worker, "cat /etc/installed; "+privileges))

	daemon := testenv.Docker(t).Client
	kept, err := daemon.ImageList(t.Context(), image.ListOptions{Filters: filters.NewArgs(filters.Arg("label", "devboxes.snapshot="+key))})
	require.NoError(t, err)
	require.Len(t, kept, 1)
	for _, name := range []string{kept[0].RepoTags[0], kept[0].ID, kept[0].ID[len("sha256:"):][:12]} {
		assert.ErrorContains(t, refuse(t, name), "is a snapshot")
		assert.ErrorContains(t, worker.Serve(t.Context(), sandbox.Service{Spec: sandbox.Spec{Image: name}}), "is a snapshot")
	}
}

func TestAServiceRunsAsItsImageSays(t *testing.T) {
	t.Parallel()
	box := open(t, newDriver(t), sandbox.Spec{Image: testImage(t)})
	succeed(t, box, "touch /workspace/private")
	serve := func(command string, changes ...string) {
		entry := `ENTRYPOINT ["sh", "-c", "sleep 0.3; (ls /workspace; pwd; eval $REPORT) >index.html; exec httpd -f -p $0"]`
		name := testImage(t, append(changes, entry, "WORKDIR /srv")...)
		service := sandbox.Service{Spec: sandbox.Spec{Image: name}, Command: command, Env: []string{"REPORT=set -f; " + privileges}, Output: io.Discard}
		require.NoError(t, box.Serve(t.Context(), service))
	}

	serve("", `CMD ["8080"]`, "EXPOSE 8080 53/udp")
	assert.Equal(t, "/srv\n"+asOwner, succeed(t, box, "wget -qO- localhost:8080"))
	serve("'8081'", `CMD ["8080"]`, "HEALTHCHECK CMD wget -qO- localhost:8081")
	assert.Contains(t, succeed(t, box, "wget -qO- localhost:8081"), "/srv")
}
