package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/model/modeltest"
	"github.com/devboxes/devboxes/internal/testenv/otlptest"
)

func TestAQuestionWithAnAttachmentOnAnotherBranchIsAnsweredOnceAndTraced(t *testing.T) {
	const secret = "correct-horse-battery-staple"
	w := newWorld(t)
	origin := w.project()
	w.git(origin.url, "branch", "release", "main")
	origin.push("release", "Release", map[string]string{"README.md": "released\n"})
	w.pipe(secret, "secret", "set", "KEY")
	traces := otlptest.New(t, "/v1/traces", "Bearer traces")
	w.pipe("Authorization: Bearer traces", "tracing", "set", "--endpoint", traces.URL)
	scripted := w.model(modeltest.Sequence(shell("rev /tmp/devboxes-attachments/ci.log; cat README.md; touch changed"), finish("It timed out.")))
	task, log := filepath.Join(w.Dir, "task.md"), filepath.Join(w.Dir, "ci.log")
	require.NoError(t, os.WriteFile(task, []byte("Why did it fail?\r\n"), 0o600))
	require.NoError(t, os.WriteFile(log, []byte("timeout with "+secret+"\n"), 0o600))

	create := []string{"create", "--file", task, "--attach", log, "--base", "release", "--dedupe", "job-7", "--blueprint", "answer", "--wait"}
	key := w.cli(create...)
	assert.Equal(t, key, w.cli(create...))
	assert.Contains(t, w.cli("wait", key), "It timed out.")
	require.Len(t, scripted.Requests(), 2)
	assert.Contains(t, scripted.Requests()[0].Task(), "/tmp/devboxes-attachments/ci.log")
	assert.Contains(t, scripted.Requests()[1].LastResults()[0].Text, "*** htiw tuoemit\nreleased")
	assert.Empty(t, w.cli("diff", key))

	calls := slices.DeleteFunc(traces.Trace(), func(span otlptest.Span) bool { return !strings.Contains(span.GetName(), "claude-opus") })
	assert.Len(t, calls, 2)
}
