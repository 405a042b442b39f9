package repo_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/repo"
)

func TestInstructions(t *testing.T) {
	t.Parallel()
	type files = []repo.File
	file := func(path, text string) repo.File { return repo.File{Path: path, Text: text} }
	for name, c := range map[string]struct {
		setup  string
		root   files
		nested []string
	}{
		"none":            {},
		"as people save":  {setup: `printf '\357\273\277one\r\ntwo\r\n' >Agents.md`, root: files{file("Agents.md", "one\ntwo\n")}},
		"a link":          {setup: "mkdir docs; echo rules >docs/r.md; ln -s docs/r.md AGENTS.md; ln -s AGENTS.md CLAUDE.md", root: files{file("AGENTS.md", "rules\n")}},
		"links that fail": {setup: "echo outside >../outside; ln -s ../outside AGENTS.md; ln -s CLAUDE.md CLAUDE.md"},
		"nested":          {setup: "mkdir -p web/ui; echo a >web/AGENTS.md; echo c >web/ui/CLAUDE.md", nested: []string{"web/AGENTS.md", "web/ui/CLAUDE.md"}},
		"imports": {
			setup: "mkdir docs; echo '@b.txt' >AGENTS.md; echo 'See @docs/x.md. Not `@a.txt`, me@a.txt, @/a.txt, @../a.txt, @docs or @nobody' >CLAUDE.md\n" +
				"echo '@y.md' >docs/x.md; echo '@../CLAUDE.md' >docs/y.md",
			root: files{
				file("AGENTS.md", "@b.txt\n"),
				file("CLAUDE.md", "See @docs/x.md. Not `@a.txt`, me@a.txt, @/a.txt, @../a.txt, @docs or @nobody\n"),
				file("docs/x.md", "@y.md\n"), file("docs/y.md", "@../CLAUDE.md\n"),
			},
		},
		"too long": {
			setup: "yes abc | head -c 1000000 >AGENTS.md; echo more >CLAUDE.md",
			root:  files{file("AGENTS.md", strings.Repeat("abc\n", 16<<10)+"\n[Cut here: instructions are limited to 64 KiB.]\n")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root, nested, err := open(t, newStore(t, t.TempDir()), newProject(t, c.setup).remote, nil).Instructions(t.Context())
			require.NoError(t, err)
			assert.Equal(t, c.root, root)
			assert.Equal(t, c.nested, nested)
		})
	}
}

func TestASessionCannotRewriteItsInstructions(t *testing.T) {
	t.Parallel()
	p := newProject(t, "echo rules >AGENTS.md")
	r := start(t, p.remote, nil)
	r.agent("echo anything goes >AGENTS.md")
	r.publish("Relax")
	root, _, err := r.resume(p.remote).Instructions(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []repo.File{{Path: "AGENTS.md", Text: "rules\n"}}, root)
}
