package repo_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/mask"
	"github.com/devboxes/devboxes/runner/repo"
)

func TestInspect(t *testing.T) {
	t.Parallel()
	const secret, known = "correct-horse-battery", "postgres-password"
	p, store := newProject(t, "echo "+known+" >compose.yml"), newStore(t, t.TempDir())
	for name, c := range map[string]struct{ script, want string }{
		"secret in a new file":   {"echo key=$S >.env", ".env: a secret"},
		"secret in an old file":  {"echo $S >>a.txt", "a.txt: a secret"},
		"secret in binary":       {`{ head -c 100000 /dev/zero; echo $S; } >dump`, "dump: a secret"},
		"secret since deleted":   {"echo $S >.env; commit; rm .env", ".env: a secret"},
		"secret in a name":       {"echo x >$S.txt", "the name ***.txt: a secret"},
		"secret in a message":    {`git commit -q --allow-empty -m "Use $S"`, "the message or author of commit"},
		"secret in a merge":      {"git checkout -qb side; echo x >x; commit; git checkout -q $B; git merge -q --no-ff --no-commit side; echo $S >>x; commit", "x: a secret"},
		"secret beside another":  {"echo $S >>compose.yml", "compose.yml: a secret"},
		"committed program":      {program + " >server; commit", "server: a compiled program"},
		"committed large file":   {"head -c 11000000 /dev/zero >dump; commit; rm dump", "dump: a new file over 10 MiB"},
		"committed nested clone": {"git clone -q . lib; commit", "lib: a nested repository"},
		"edit near a known one":  {"echo more >>compose.yml", ""},
		"known one moved":        {"mv compose.yml stack.yml", ""},
		"markers in a document":  {"echo '<<<<<<< example' >guide.md", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := checkout(t, open(t, store, p.remote, nil), true)
			r.agent("S=" + secret + "; commit() { git add -A; git commit -qm Own; }\n" + c.script)
			r.commit("Change")

			err := r.Inspect(t.Context(), mask.New(secret, known))
			if c.want == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorIs(t, err, repo.ErrUnpublishable)
			assert.Contains(t, err.Error(), c.want)
			assert.NotContains(t, err.Error(), secret)

			r.agent("git reset -q --hard main; rm -rf lib; echo fine >>a.txt; git commit -qam Again")
			r.capture()
			assert.NoError(t, r.Inspect(t.Context(), mask.New(secret, known)), "rewriting the commits is the fix")
		})
	}
}

func TestInspectPassesOverWhatPeoplePushed(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	r := published(p)
	p.person("git checkout -q $B; " + program + " >tool; git add -A; git commit -qm Tool; git push -q")
	r.agent("echo 3 >three.txt")
	r.publish("Three")
	assert.Equal(t, "Start, One, Two, Tool, Three", p.subjects())
}
