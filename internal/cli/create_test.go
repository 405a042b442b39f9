package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func saved(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestATaskComesFromAnArgumentAFileOrStdin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	runner := r.withProject(repository(t, t.TempDir()))
	const task = "Fix it\r\n\r\nToday\r\n"
	ticket := saved(t, "ticket.md", utf16(task))
	for _, args := range [][]string{{}, {"-"}, {"--file", "-"}, {"--file", ticket}} {
		r.piping("\ufeff" + task).ok(append([]string{"create"}, args...)...)
		runner.claim()
		assert.Equal(t, "Fix it\n\nToday", runner.assignment.GetMessages()[0].GetText(), args)
	}
	assert.Contains(t, r.fails(2, "create"), "TASK is missing")
	assert.Contains(t, r.fails(2, "create", "Work", "--file", ticket), "both a TASK and a --file")
	assert.Contains(t, r.fails(1, "create", "--file", saved(t, "old.txt", "caf\xe9")), "old.txt is not text in UTF-8")
	assert.Contains(t, r.fails(1, "create", "--file", t.TempDir()), "is a folder")
}

func TestATaskBringsFilesABaseAndAKey(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	runner := r.withProject("https://git.example.com/acme/api", "--repo", "https://git.example.com/acme/web")
	const image = "\x89PNG\r\n\x00\xff"
	create := []string{
		"create", "--dedupe", "ticket-41", "--base", "release/2", "--base", "web=a=b",
		"--attach", saved(t, "ci, last.log", utf16("FAIL\r\n")), "--attach", saved(t, "shot.png", image),
	}
	assert.Equal(t, result{stdout: "API-1\n"}, r.piping("Fix it").run(create...))
	assert.Equal(t, result{stdout: "API-1\n", stderr: "API-1 was created with this --dedupe key, so nothing new was started.\n"}, r.piping("Fix it\r\n").run(create...))
	other := r.piping("Fix something else").run(create...)
	assert.Equal(t, result{stdout: "API-1\n", stderr: other.stderr}, other)
	assert.Contains(t, other.stderr, "Its task is not this one")

	runner.claim()
	var got []string
	for _, file := range runner.assignment.GetAttachments() {
		got = append(got, file.GetName(), string(file.GetContent()))
	}
	for _, remote := range runner.assignment.GetRemotes() {
		got = append(got, remote.GetRepository().GetBaseBranch())
	}
	assert.Equal(t, []string{"ci-last.log", "FAIL\r\n", "shot.png", image, "release/2", "a=b"}, got)

	r.ok("send", "API-1", "See this", "--attach", saved(t, "shot.png", image))
	assert.Regexp(t, "Attachments +ci-last.log, shot.png, shot-2.png\n", r.ok("status", "API-1"))
	half := saved(t, "half.log", strings.Repeat("x", 10<<20+1))
	assert.Contains(t, r.fails(1, "send", "API-1", "More", "--attach", half, "--attach", half), "pass 20 MiB")
	assert.Contains(t, r.fails(1, "create", "Work", "--attach", "absent.log"), "absent.log: no such file")
	assert.Contains(t, r.fails(2, "create", "Work", "--dedupe", ""), "give a key")
	assert.Contains(t, r.fails(2, "create", "Work", "--base", "web="), "REPOSITORY=BRANCH")
}

func TestStagesAndPolicies(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.ok("blueprint", "commit", saved(t, "two.yaml", "name: two\nsteps:\n  plan:\n    agent: {instructions: Plan.}\n    next: build\n  build:\n    agent: {instructions: Build.}\n"))
	r.withProject(repository(t, t.TempDir()), "--blueprint", "two", "--stage", "Build=FAST", "--auto-merge")
	update := func(flags ...string) (said, shown string) {
		got := r.run(append([]string{"project", "update", "api"}, flags...)...)
		require.Zero(t, got.status, got.stderr)
		return got.stderr, r.ok("project", "show", "api")
	}
	for value, want := range map[string]string{
		"local/qwen3:32b": "local/qwen3:32b", "local/qwen3:32b:HIGH": "local/qwen3:32b · high effort", "local/odd:max:": "local/odd:max",
		"strong:max": "strong · max effort", ":low": "low effort", "low": "low effort",
	} {
		said, shown := update("--stage", "plan="+value)
		assert.True(t, strings.HasSuffix(said, "  Stage plan: "+want+"\n"), said)
		assert.Regexp(t, "Stage +build: fast\nStage +plan: "+want+"\n", shown)
	}
	said, shown := update("--stage", "plan=", "--stage", "bild=strong")
	assert.Contains(t, said, "no agent in a step named bild, so that changes only other Blueprints. Its stages are: plan, build.")
	assert.NotContains(t, shown, "plan:")
	assert.Contains(t, r.fails(2, "project", "update", "api", "--stage", "plan=strong:hihg"), "give an effort of low, ")

	_, shown = update("--stage", "", "--review-fixes=false", "--ci-fixes", "0", "--merge-method", "Squash")
	assert.NotContains(t, shown, "Stage ")
	assert.Regexp(t, "Trusted +nobody\nReview fixes +no\nCI fixes +0\nMerging +automatic, unless .*\nMerge method +squash\n$", shown)
	_, shown = update("--review-fixes", "--ci-fixes", "", "--merge-knowledge", "--merge-method", "")
	assert.Regexp(t, "Review fixes +yes\nCI fixes +default\nMerging +automatic, even .*\n$", shown)
	_, shown = update("--auto-merge=false")
	assert.Regexp(t, "Merging +by a person\n$", shown)
}
