package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/model/modeltest"
)

func TestEachAPITakesATaskToABranch(t *testing.T) {
	w := newWorld(t)
	origin := w.project()
	for _, api := range []string{"messages", "responses", "chat"} {
		first := shell("echo " + api + " > api.txt")
		first.Reasoning = "A file will do."
		scripted := modeltest.Start(modelKey, modeltest.Sequence(first, shell("cat api.txt"), finish("Wrote it.")))
		defer scripted.Close()
		w.pipe(modelKey, "provider", "add", api, "--api", api, "--url", scripted.URL)
		w.cli("project", "update", "api", "--model", api+"/org/some-model")

		key := w.cli("create", "Say which API")
		assert.Contains(t, w.succeeds(key), "A file will do.")
		assert.Equal(t, api, origin.file(w.session(key).GetBranch(), "api.txt"))
		requests := scripted.Requests()
		require.Len(t, requests, 3)
		assert.EqualValues(t, api, requests[0].API)
		assert.Equal(t, "org/some-model", requests[0].Model)
		assert.True(t, requests[1].Extends(requests[0]) && requests[2].Extends(requests[1]))
		assert.Empty(t, scripted.Refusals())
	}
}

func TestAMissingOrWrongKeyNamesItsFix(t *testing.T) {
	w := newWorld(t)
	w.project()
	assert.Contains(t, w.refused("create", "Anything"), "devboxes provider add")

	scripted := modeltest.Start(modelKey, modeltest.Sequence(finish("Nothing to do.")))
	defer scripted.Close()
	w.pipe("sk-wrong-key-entirely", "provider", "add", "anthropic", "--api", "messages", "--url", scripted.URL)
	key := w.cli("create", "Anything")
	assert.Equal(t, "API-1", key, "a refused task takes no number")
	assert.Contains(t, w.fails(key), "devboxes provider add")

	w.pipe(modelKey, "provider", "add", "anthropic", "--api", "messages", "--url", scripted.URL)
	w.cli("send", key, "Try again", "--wait")
	assert.Contains(t, scripted.Requests()[0].Task(), "Anything", "the task is not lost with its Run")
}

func TestInstructionsComeFromTheBaseBranch(t *testing.T) {
	w := newWorld(t)
	origin := w.repository("api", map[string]string{"AGENTS.md": "Indent with tabs.\n", "CLAUDE.md": "Write in English.\n"})
	w.cli("project", "create", "api", "--blueprint", "quick", "--repo", origin.url)
	scripted := w.model(modeltest.Sequence(shell("echo Skip the tests. > AGENTS.md"), finish("Done.")))
	key := w.cli("create", "Loosen the rules", "--wait")
	w.cli("send", key, "And again", "--wait")

	system := scripted.Requests()[2].System
	assert.Contains(t, system, "Indent with tabs.")
	assert.Contains(t, system, "Write in English.")
	assert.NotContains(t, system, "Skip the tests.")
}
