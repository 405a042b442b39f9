package repo_test

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/sandbox/docker"
)

// The other tests run the scripts with the host's tools. This one runs each with busybox's.
func TestAnImageWithOnlyBusyboxAndGit(t *testing.T) {
	t.Parallel()
	daemon := testenv.Docker(t)
	image, err := daemon.Image(t.Context(), "USER 1000")
	testenv.Require(t, err)
	driver, err := docker.New(docker.Config{Owner: rand.Text(), Host: daemon.Host, GuestDir: testenv.Guest(t)})
	require.NoError(t, err)
	defer driver.Close()
	box, err := sandbox.Open(t.Context(), driver, sandbox.Spec{Image: image})
	require.NoError(t, err)
	defer box.Close()

	lib := newProject(t, "")
	p := lfsProject(t, link("sub", lib.bare, lib.person("git rev-parse HEAD"))+program+" >tool")
	r := &run{Repo: open(t, newStore(t, t.TempDir()), p.remote, nil), t: t, box: box}
	require.NoError(t, r.CheckoutBase(t.Context(), box))
	r.agent("cat logo.bin sub/b.txt >built")
	require.NoError(t, r.Vacate(t.Context(), box))
	require.NoError(t, r.Checkout(t.Context(), box, true))
	assert.Equal(t, "pixelsb", r.agent("git status --porcelain; cat built"))
	r.agent("printf new >logo.bin; git init -q lib; echo x >lib/x; echo y >./-; mv tool moved; " + program + " >server; echo 1 >>server")
	assert.Contains(t, r.commit("One"), "server (a compiled program)")
	r.publish("")

	p.person("git checkout -q $B; echo h >human.txt; git add -A; git commit -qm Human; git push -q")
	r.agent("rm -rf .git; echo z >z")
	r.publish("Two")
	assert.Equal(t, "Start, One, Human, Two", p.subjects())
	assert.Equal(t, []string{"-", "human.txt", "lib/x", "logo.bin", "moved", "tool", "z"}, r.changed())
	assert.Equal(t, "new", shell(t, p.bare, "cat "+object("new")))
}
