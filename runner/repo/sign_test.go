package repo_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/repo"
)

func newKey(t *testing.T) ssh.Signer {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	key, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	return key
}

// signWith gives the project's Runs a key, and has the person's git trust that one alone.
func (p *project) signWith(key ssh.Signer) {
	p.t.Helper()
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		testenv.Require(p.t, testenv.ErrMissing)
	}
	p.remote.Signer, p.remote.Author = key, repo.Author{Name: "Bot", Email: "bot@example.com"}
	signers := filepath.Join(p.t.TempDir(), "signers")
	require.NoError(p.t, os.WriteFile(signers, append([]byte("bot@example.com "), ssh.MarshalAuthorizedKey(key.PublicKey())...), 0o600))
	p.person("git config gpg.ssh.allowedSignersFile " + signers)
}

// verified has git verify what a State has yet to push, and returns each subject and committer.
func (p *project) verified(s repo.State) string {
	p.t.Helper()
	require.NoError(p.t, os.WriteFile(filepath.Join(p.clone, ".git", "bundle"), s.Bundle, 0o600))
	return p.person(`git fetch -q .git/bundle work; git fsck --strict --no-dangling; set -- ` + s.Head + ` --not --remotes
		git verify-commit $(git rev-list "$@"); echo $(git log --reverse --topo-order --format='%s (%cn)' "$@")`)
}

func TestEveryUnpublishedCommitIsSigned(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	unsigned := published(p).State()
	p.signWith(newKey(t))
	r := start(t, p.remote, &unsigned)
	r.agent(`git checkout -qb side; echo x >x; git add -A; git -c user.name=Other commit -qm Side -m 'gpgsig in a body'
		git checkout -q $B; git -c i18n.commitEncoding=ISO-8859-1 commit -q --allow-empty -m "$(printf 'Caf\351')"
		git merge -q side -m Join; echo 3 >three.txt; mkdir notes; echo n >notes/n`)
	r.commit("Three", repo.Apart{Folder: "notes", Message: "Notes"})
	signed := r.State()
	assert.Equal(t, "Café (Bot) Side (Bot) Join (Bot) Three (Bot) Notes (Bot)", p.verified(signed))
	assert.Equal(t, "Other Side gpgsig in a body", r.agent("echo $(git log -1 --format='%an %B' HEAD~2^2)"))

	r = r.resume(p.remote)
	r.publish("Nothing")
	assert.Equal(t, signed.Head, shell(t, p.bare, "git rev-parse $B"), "the commit that a Gate saw")
	shell(t, p.bare, "git merge-base --is-ancestor "+unsigned.Pushed+" $B")
}

// No two signatures of an ECDSA key are alike, so signing again would show.
func TestASignedCommitIsLeftAlone(t *testing.T) {
	t.Parallel()
	onCurve, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	byPrimes, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	p := newProject(t, "")
	var state *repo.State
	for _, private := range []crypto.Signer{onCurve, byPrimes} {
		key, err := ssh.NewSignerFromSigner(private)
		require.NoError(t, err)
		p.signWith(key)
		r := start(t, p.remote, state)
		r.agent("echo 1 >one.txt")
		r.commit("One")
		state = new(r.State())
		assert.Equal(t, "One (Bot)", p.verified(*state), "another key's signature is replaced")
		r.commit("Nothing")
		assert.Equal(t, state.Head, r.State().Head)
	}
}

func TestACopiedSignatureIsReplaced(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.signWith(newKey(t))
	r := start(t, p.remote, nil)
	r.agent("echo 1 >one.txt")
	r.commit("One")
	r.agent("git reset -q $(git cat-file commit HEAD | sed s/^One$/Reworded/ | git hash-object -t commit -w --stdin)")
	r.commit("Nothing")
	assert.Equal(t, "Reworded (Bot)", p.verified(r.State()))
}

func TestSyncAndMergeBaseSign(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.signWith(newKey(t))
	r := published(p)
	r.agent("echo 3 >three.txt; git add -A; git commit -qm Three; echo 4 >four.txt")
	r.capture()
	r.sync()
	assert.Equal(t, "Three (Bot)", p.verified(r.State()))
	assert.Equal(t, r.State().Head+"\n?? four.txt", r.agent("git rev-parse HEAD; git status --porcelain"))

	human := p.person("git checkout -q $B; echo h >h; git add -A; git commit -qm Human; git push -q; git rev-parse HEAD")
	r.sync()
	assert.Equal(t, "Three (Bot)", p.verified(r.State()))

	p.advance("three.txt")
	r, _ = r.mergeBase(p.remote)
	assert.Equal(t, "Three (Bot) Merge main (Bot)", p.verified(r.State()))
	r.agent("echo both >three.txt")
	r.commit("Four")
	assert.Equal(t, "Three (Bot) Merge main (Bot) Four (Bot)", p.verified(r.State()))
	r.publish("")
	p.assertMerged(human)
}

func TestTooMuchToSign(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.remote.Signer = newKey(t)
	r := start(t, p.remote, nil)
	for want, script := range map[string]string{
		"the limit is 1000: squash them": `for i in $(seq 1001); do
			printf 'commit refs/heads/many\ncommitter a <a> 1 +0000\ndata 1\nx\n'; if [ $i = 1 ]; then echo from main; fi
		done | git fast-import --quiet; git reset -q many`,
		"limit of 1 MiB: shorten it": "seq 200000 | git commit -q --allow-empty -F -",
	} {
		r.agent("git reset -q main\n" + script)
		_, err := r.Commit(t.Context(), r.box, "More")
		assert.ErrorContains(t, err, want)
	}
}
