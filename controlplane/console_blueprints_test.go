package controlplane_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/internal/blueprint"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const blueprintsAt = "/o/acme/blueprints"

// oneCommand is a Blueprint as a browser sends it.
func oneCommand(name, script string) string {
	return fmt.Sprintf("name: %s\r\nsteps:\r\n  build:\r\n    command: {run: %s}\r\n", name, script)
}

func TestConsoleWritesBlueprints(t *testing.T) {
	t.Parallel()
	r := start(t)
	b := r.ownerWindow(controlplane.Founding{Name: "acme"})
	p := b.person()
	latest := func(name string) *v1.Blueprint {
		return call(t, p.GetBlueprint, &v1.GetBlueprintRequest{Name: name}).GetBlueprint()
	}
	b.open(blueprintsAt).shows(http.StatusOK, "No Blueprints of your own").press("New Blueprint").shows(http.StatusOK, "version 1 of my-blueprint")

	broken := oneCommand("new", "make") + "    next: <b>nowhere</b>\r\n"
	b.complete("commit-", "source", broken).objects("commit-", "source", "nothing was committed")
	assert.Equal(t, broken, b.heldIn("commit-").Get("source"))
	assert.Contains(t, textIn(b.elementWithID("blueprint-verdict")), "Line 5")
	assert.Contains(t, textIn(b.elementWithID("blueprint-verdict")), "next: <b>nowhere</b>")
	b.complete("commit-", "source", oneCommand("new", "make")).shows(http.StatusOK, "new is now at version 1")
	require.Equal(t, blueprintsAt+"/new", b.url.Path, "any name has its page")
	b.complete("commit-new").shows(http.StatusOK, "Nothing changed")

	p.commit(oneCommand("new", "theirs"))
	b.complete("commit-new", "source", oneCommand("new", "mine")).objects("commit-new", "source", "version 2 was committed while you were editing")
	assert.Contains(t, latest("new").GetSource(), "theirs")
	b.complete("commit-new").shows(http.StatusOK, "version 3")
	assert.Contains(t, latest("new").GetSource(), "mine")

	b.open(blueprintsAt+"/new?version=1").shows(http.StatusOK, "{run: make}").complete("restore-1").shows(http.StatusOK, "version 4")
	assert.Contains(t, latest("new").GetSource(), "make")

	b.open(blueprintsAt+"/ticket").shows(http.StatusOK, "plan_review").press("Make a copy")
	b.complete("commit-").shows(http.StatusOK, "ticket-copy is now at version 1")
	assert.Equal(t, latest("ticket").GetSource(), strings.Replace(latest("ticket-copy").GetSource(), "ticket-copy", "ticket", 1))
	b.complete("commit-ticket-copy", "source", oneCommand("new", "other")).objects("commit-ticket-copy", "source", "already named new")
	assert.EqualValues(t, 4, latest("new").GetVersion())

	viewer := r.joinedWindow(p, v1.Role_ROLE_VIEWER)
	for _, page := range []string{"", "/new", "/new?version=2", "/new/versions"} {
		viewer.open(blueprintsAt+page).shows(http.StatusOK, "new")
		for _, control := range []string{"New Blueprint", "Make a copy", "Restore", "No problems"} {
			assert.NotContains(t, viewer.text(), control)
		}
	}
	viewer.open(blueprintsAt+"/_new").shows(http.StatusForbidden, "blueprint.commit")
	viewer.does(blueprintsAt+"/_check", "commit", "source", broken).shows(http.StatusForbidden, "blueprint.commit")
	viewer.does(blueprintsAt+"/new", "commit", "source", oneCommand("new", "viewer")).shows(http.StatusForbidden, "blueprint.commit")
	viewer.does(blueprintsAt+"/new", "restore", "for", "2").shows(http.StatusForbidden, "blueprint.commit")
}

func TestConsoleChecksAndComparesBlueprints(t *testing.T) {
	t.Parallel()
	b := start(t).ownerWindow(controlplane.Founding{Name: "acme"})
	p := b.person()
	for n := range 12 {
		p.commit(oneCommand("build", fmt.Sprintf("make-%d-", n+1)))
	}
	for _, typed := range []struct {
		source, says string
		drawn        bool
	}{
		{oneCommand("build", "make"), "version 13 of build", true},
		{oneCommand("quick", "make"), "takes the place of the built-in quick", true},
		{"name: build\r\nstepz: {}", `Line 2: unknown key "stepz"`, false},
		{"", "the file is empty", false},
		{strings.Repeat("\n", blueprint.MaxSize+1), "larger than 256 KiB", false},
	} {
		b.does(blueprintsAt+"/_check", "commit", "for", "build", "source", typed.source).shows(http.StatusOK, typed.says)
		assert.Equal(t, typed.drawn, b.elementWithID("blueprint-drawing") != nil, "only a sound text replaces the graph")
	}

	b.open(blueprintsAt+"/build/versions").shows(http.StatusOK, "make-11-").shows(http.StatusOK, "make-12-")
	assert.NotContains(t, b.text(), "Version 2")
	b.press("Older").press("Version 2").shows(http.StatusOK, "make-2-").press("Compare").shows(http.StatusOK, "make-2-").shows(http.StatusOK, "make-12-")
	b.open(blueprintsAt+"/build/versions?from=7&to=3").shows(http.StatusOK, "−    command: {run: make-7-}").shows(http.StatusOK, "+    command: {run: make-3-}")
	b.open(blueprintsAt+"/build/versions?from=99").shows(http.StatusOK, "has no version 99")
	for _, mark := range []string{"# a\n", "# b\n"} {
		p.commit(mark + oneCommand("notes", "make") + mark + strings.Repeat("#\n", 10) + mark)
	}
	b.open(blueprintsAt+"/notes/versions").shows(http.StatusOK, "@@ -14,4 +14,4 @@") // a hunk that joins two edits misnumbers no later one
	b.open(blueprintsAt+"/quick/versions").shows(http.StatusOK, "No version yet")
	b.open(blueprintsAt+"/build?version=x").shows(http.StatusUnprocessableEntity, "is not a version")
	b.open(blueprintsAt+"/absent").shows(http.StatusNotFound, `"absent"`)
}
