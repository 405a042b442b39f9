package repo_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/mask"
	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/repo"
)

const lfsAttributes = "*.bin filter=lfs diff=lfs merge=lfs -text\n"

func oid(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func pointer(content string) string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d", oid(content), len(content))
}

// object is where git-lfs keeps content, below a git folder.
func object(content string) string {
	return "lfs/objects/" + oid(content)[:2] + "/" + oid(content)[2:4] + "/" + oid(content)
}

// lfsFile is shell text that writes a pointer in a project's clone, and its content in the remote.
func lfsFile(name, content string) string {
	return fmt.Sprintf("echo '%s' >%s; mkdir -p $(dirname ../app.git/%[3]s); printf %%s '%s' >../app.git/%[3]s\n", pointer(content), name, object(content), content)
}

func lfsProject(t testing.TB, setup string) *project {
	t.Helper()
	return newProject(t, "printf '"+lfsAttributes+"' >.gitattributes\n"+lfsFile("logo.bin", "pixels")+setup)
}

// lfsOnGitea makes a private repository whose files Gitea itself has put in LFS.
func lfsOnGitea(t *testing.T, files map[string]string) (remote repo.Remote, name string) {
	t.Helper()
	remote, name = onGitea(t, true, map[string]string{".gitattributes": lfsAttributes})
	require.NoError(t, testenv.Gitea(t).CommitFiles(t.Context(), name, files))
	return remote, name
}

func needGitLFS(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not installed")
	}
}

func TestLFSOnGitea(t *testing.T) {
	t.Parallel()
	remote, name := lfsOnGitea(t, map[string]string{"logo.bin": "pix\x00els", "art/old.bin": "old"})
	first := start(t, remote, nil)
	assert.Empty(t, first.Notices())
	assert.Equal(t, "pix\x00els"+pointer("pix\x00els"), first.agent("touch -t 203001010000 logo.bin; git status --porcelain; cat logo.bin; git show HEAD:logo.bin"))
	first.agent("! grep -r " + remote.Token + " .")

	first.agent("printf draft >logo.bin; git commit -qam Draft; printf final >logo.bin; " + program + " >'new tool.bin'; : >empty.bin; git mv art/old.bin art/moved.bin")
	assert.Empty(t, first.capture())
	second := first.resume(remote)
	assert.Equal(t, "final draft", second.agent("echo $(cat logo.bin) $(git stash -q; cat logo.bin; git stash pop -q)"))
	second.publish("Change")
	assert.Equal(t, pointer("final"), second.agent("git show HEAD:logo.bin"))
	require.NoError(t, second.Push(t.Context()), "a repeat is harmless")

	server := testenv.Gitea(t)
	for _, want := range [][3]string{{branch, "logo.bin", "final"}, {second.agent("git rev-parse HEAD~"), "logo.bin", "draft"}, {branch, "new tool.bin", "\x7fELF\x02\x01\x01\x00"}} {
		content, _, err := server.API().GetFile(server.User, name, want[0], want[1], true)
		require.NoError(t, err)
		assert.Equal(t, want[2], string(content))
	}
	t.Run("git-lfs reads what was pushed", func(t *testing.T) {
		needGitLFS(t)
		assert.Equal(t, "finalold", cloneOf(t, remote).person("git lfs install --local >&2; git checkout -q $B; git lfs fsck >&2; cat logo.bin art/moved.bin"))
	})
}

func TestLFSWhereTheImageHasGitLFS(t *testing.T) {
	t.Parallel()
	needGitLFS(t)
	p := lfsProject(t, "echo '"+pointer("lost")+"' >lost.bin")
	r := setUp(t, open(t, newStore(t, t.TempDir()), p.remote, nil), "git lfs install >&2; git lfs ls-files | grep -F '* logo.bin'")
	require.NoError(t, r.Checkout(t.Context(), r.box, true))
	assert.Equal(t, "git-lfs filter-process\npixels"+pointer("lost"), r.agent("git config filter.lfs.process; git status --porcelain; cat logo.bin lost.bin"))
	r.agent("printf new >logo.bin")
	r.publish("Change")
	assert.Equal(t, []string{"logo.bin"}, r.changed())
	assert.Equal(t, "new", shell(t, p.bare, "cat "+object("new")))
}

func TestLFSFilesThatStayAsTheyAre(t *testing.T) {
	t.Parallel()
	p := lfsProject(t, lfsFile("damaged.bin", "sound")+lfsFile("skipped.bin", "skipped")+lfsFile("other.bin", "other")+`
		printf wrong >../app.git/`+object("sound")+`
		echo '`+pointer("lost")+`' >lost.bin
		echo 'version https://git-lfs.github.com/spec/v1' >odd.bin
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:`+oid("")+`\nsize 5000000000\n' >huge.bin
		echo raw >raw.bin
		printf '[lfs]\nfetchinclude = l*, d*, s*, h*, odd.bin\nfetchexclude = skipped.bin\n' >.lfsconfig`)
	r := start(t, p.remote, nil)
	notices := strings.Join(r.Notices(), "\n")
	for _, want := range []string{`\(damaged.bin, lost.bin\): .*git lfs fetch`, `\(huge.bin\): .*4 GiB`, `\(odd.bin\)`} {
		assert.Regexp(t, want, notices)
	}
	assert.NotRegexp(t, "skipped|other", notices)
	assert.Equal(t, "pixels"+pointer("sound")+"\n"+pointer("skipped")+"\n"+pointer("other"),
		r.agent("touch -t 203001010000 ./*; git status --porcelain; cat logo.bin damaged.bin skipped.bin other.bin"))

	r.agent("echo more >>raw.bin; mv lost.bin moved.bin")
	r.publish("Change")
	assert.Equal(t, "raw\nmore", shell(t, p.bare, "git show $B:raw.bin"))
}

func TestLFSWorkThatIsRefused(t *testing.T) {
	t.Parallel()
	const secret, known = "hunter2-is-a-secret", "well-known-password"
	p := lfsProject(t, lfsFile("fixture.bin", known+"\n"))
	r := start(t, p.remote, nil)
	r.agent(`echo ` + secret + ` >leak.bin; git add -A; git commit -qm Leak; rm leak.bin; echo more >>fixture.bin
		echo '` + pointer("promised") + `' >forged.bin; mkdir -p $(dirname .git/` + object("promised") + `); printf swapped! >.git/` + object("promised") + `
		echo raw >raw.bin; git update-index --add --cacheinfo 100644,$(git hash-object -w --no-filters raw.bin),raw.bin; echo raw.bin -filter >>.git/info/attributes
		git add -A; git commit -qm More`)
	r.capture()
	err := open(t, newStore(t, t.TempDir()), p.remote, new(r.State())).Inspect(t.Context(), mask.New(secret, known))
	require.ErrorIs(t, err, repo.ErrUnpublishable)
	assert.Regexp(t, "published: forged.bin: a Git LFS pointer .*; leak.bin: a secret; raw.bin: content that belongs in Git LFS", err.Error())

	before := r.State()
	r.agent("head -c 34000000 /dev/urandom | tee logo.bin >new.bin")
	_, err = r.Capture(t.Context(), r.box)
	require.ErrorContains(t, err, "limit of 32 MiB")
	assert.Equal(t, before, r.State())
	r.agent("git checkout logo.bin")
	assert.Contains(t, r.capture(), "new.bin (a new file over")
}

func TestAnLFSFileOfAnySizeMayMove(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("\x00", 40<<20)
	p := newProject(t, `echo '/art/* filter=lfs -text' >.gitattributes; mkdir art; echo '`+pointer(large)+`' >art/film
		mkdir -p $(dirname ../app.git/`+object(large)+`); head -c 41943040 /dev/zero >../app.git/`+object(large))
	r := start(t, p.remote, nil)
	r.agent("test $(stat -c %s art/film) = 41943040; mv art/film art/moved")
	r.publish("Move")
	assert.Equal(t, pointer(large), shell(t, p.bare, "git show $B:art/moved"))
}

func TestLFSFollowsWhatPeoplePush(t *testing.T) {
	t.Parallel()
	p := lfsProject(t, "")
	r := start(t, p.remote, nil)
	r.agent("touch new")
	r.publish("Change")
	p.person("git checkout -q $B\n" + lfsFile("logo.bin", "theirs") + lfsFile("added.bin", "added") + "git add -A; git commit -qm Human; git push -q")

	r.agent("printf ours >logo.bin")
	assert.Equal(t, []string{"logo.bin"}, r.sync().Conflicts)
	assert.Equal(t, "oursadded", r.agent("cat logo.bin added.bin"))
	r.agent("rm -rf .git")
	r.publish("Resolve")
	assert.Equal(t, pointer("ours")+"\nours", shell(t, p.bare, "git show $B:logo.bin; cat "+object("ours")))
}

func TestLFSContentIsCachedForOneTenant(t *testing.T) {
	t.Parallel()
	p, dir := lfsProject(t, ""), t.TempDir()
	store := newStore(t, dir)
	open(t, store, p.remote, nil)
	shell(t, p.bare, "mv lfs away")
	assert.Empty(t, open(t, store, p.remote, nil).Notices())
	other := p.remote
	other.Tenant = "two"
	assert.Len(t, open(t, store, other, nil).Notices(), 1)

	shell(t, p.bare, "mv away lfs; for file in "+dir+"/lfs/*/*; do printf broken >$file; done")
	assert.Equal(t, "pixels", checkout(t, open(t, store, p.remote, nil), true).agent("cat logo.bin"))
}

func TestTheTokenStaysWithItsOrigin(t *testing.T) {
	t.Parallel()
	remote, _ := lfsOnGitea(t, map[string]string{"direct.bin": "direct", "redirected.bin": "redirected", "endless.bin": "endless"})
	var credentials, batches atomic.Int32
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization")+r.Header.Get("X-Token") != "" {
			credentials.Add(1)
		}
		for _, err := io.WriteString(w, r.URL.Path[1:]); err == nil && r.URL.Path == "/endless"; {
			_, err = io.WriteString(w, "more")
		}
	}))
	defer storage.Close()
	front := through(t, remote, func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case r.URL.Path == "/redirect":
			http.Redirect(w, r, storage.URL+"/redirected", http.StatusFound)
		case !strings.HasSuffix(r.URL.Path, "/objects/batch"):
			return false
		case batches.Add(1) == 1:
			w.WriteHeader(http.StatusBadGateway)
		default:
			answer := func(content, href string) string {
				return fmt.Sprintf(`{"oid":%q,"actions":{"download":{"href":%q,"header":{"Authorization":%q,"X-Token":%q}}}}`, oid(content), href, r.Header.Get("Authorization"), remote.Token)
			}
			fmt.Fprintf(w, `{"objects":[%s,%s,%s]}`, answer("direct", storage.URL+"/direct"), answer("redirected", "http://"+r.Host+"/redirect"), answer("endless", storage.URL+"/endless"))
		}
		return true
	})
	r := start(t, front, nil)
	assert.Equal(t, "directredirected", r.agent("cat direct.bin redirected.bin"))
	assert.Equal(t, []string{"Git LFS files are left as pointers (endless.bin): the content does not match its pointer."}, r.Notices())

	// Another server, named by the repository, gets no token and no upload.
	cloneOf(t, remote).push("git config -f .lfsconfig lfs.url " + storage.URL + "/lfs; git add .lfsconfig")
	r = start(t, remote, nil)
	require.Len(t, r.Notices(), 1)
	assert.Contains(t, r.Notices()[0], "answer cannot be read")
	r.agent("rm .lfsconfig; printf new >direct.bin")
	r.commit("Change")
	require.ErrorContains(t, r.Push(t.Context()), "uploads to no other")
	assert.Zero(t, credentials.Load())
}
