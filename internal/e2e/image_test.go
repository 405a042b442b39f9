package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/model/modeltest"
	"github.com/devboxes/devboxes/internal/postgres"
	"github.com/devboxes/devboxes/internal/testenv"
)

// postgresEntry starts as the official image does: root gives the data to a user, and becomes that user.
const postgresEntry = `#!/bin/sh -e
test -n "$POSTGRES_PASSWORD" || { echo "Error: the superuser's password is not specified" >&2; exit 1; }
mkdir /data && chown postgres /data && echo "$POSTGRES_PASSWORD" >/tmp/password
exec su postgres -c "%[1]s/initdb --no-sync --auth password --pwfile /tmp/password /data && exec %[1]s/postgres -D /data -k /tmp $*"
`

func TestATestSuiteThatNeedsPostgres(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	daemon, _ := w.useDocker()
	bin, err := postgres.Find(w.ctx, t.TempDir())
	require.NoError(t, err)
	lib, share := filepath.Join(bin, "../lib"), strings.Replace(filepath.Dir(bin), "/usr/lib/", "/usr/share/", 1)
	server, err := daemon.ImageWith(w.ctx, testenv.Contents{
		Programs: []string{bin + "/initdb", bin + "/postgres", lib + "/plpgsql.so", lib + "/dict_snowball.so"}, Folders: []string{share},
		Files: map[string]string{
			"/entry": fmt.Sprintf(postgresEntry, bin), "/usr/share/zoneinfo/": "",
			"/etc/passwd": "root:x:0:0::/root:/bin/sh\npostgres:x:70:70::/tmp:/bin/sh\n",
		},
	}, `ENTRYPOINT ["/entry"]`, "EXPOSE 5432", "ENV LANG=C")
	testenv.Require(t, err)
	client, err := daemon.ImageWith(w.ctx, testenv.Contents{Programs: []string{bin + "/psql"}})
	testenv.Require(t, err)
	w.runner("one", "--sandbox", "docker")

	origin := w.repository("api", map[string]string{
		"schema.sql": "create table users (email text);\n",
		"test.sql":   "insert into users values ('a@example.com') on conflict (email) do nothing;\nselect 'users: ' || count(*) from users;\n",
	})
	w.cli("project", "create", "api", "--repo", origin.url)
	const file = `
image: %s
variables: {PATH: '%s:$PATH', DATABASE_URL: 'postgres://postgres:test@db/postgres'}
test: psql -At -v ON_ERROR_STOP=1 -f schema.sql -f test.sql "$DATABASE_URL"
services:
  db: {image: %s, command: -c fsync=off, variables: {%s}}
`
	scripted := w.model(modeltest.Sequence(
		shell(`psql -f schema.sql -f test.sql "$DATABASE_URL"; echo 'create table users (email text unique);' >schema.sql`), finish("Emails are unique.")))

	w.workspace(file, client, bin, server, "")
	assert.Contains(t, w.fails(w.cli("create", "Make emails unique", "--blueprint", "quick")), "the superuser's password is not specified")
	assert.Empty(t, scripted.Requests())

	w.workspace(file, client, bin, server, "POSTGRES_PASSWORD: test")
	key := w.cli("create", "Make emails unique", "--blueprint", "quick")
	w.succeeds(key)
	assert.Contains(t, scripted.Requests()[0].Task(), "The service db")
	assert.Contains(t, scripted.Requests()[1].LastResults()[0].Text, "no unique or exclusion constraint")
	assert.Contains(t, w.output(key), "users: 1", "the Gate's database lacks the table that the agent made")
	assert.Contains(t, origin.file(w.session(key).GetBranch(), "schema.sql"), "unique")
}

// aptRepository serves one package, whose installation needs root's power over files.
func (w *world) aptRepository() (host string) {
	dir := w.t.TempDir()
	const control = "Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: packager@example.com\nDescription: greets\n"
	for path, content := range map[string]string{
		"DEBIAN/control": control, "DEBIAN/postinst": "#!/bin/sh\nchown 70 /usr/bin/greet\n", "usr/bin/greet": "#!/bin/sh\necho greetings, $(id -u)\n",
	} {
		path = filepath.Join(dir, "greet", path)
		require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(w.t, os.WriteFile(path, []byte(content), 0o755))
	}
	index := exec.CommandContext(w.ctx, "sh", "-ec", `dpkg-deb --build greet greet.deb
printf '%sFilename: greet.deb\nSize: %s\nSHA256: %.64s\n' "$0" "$(wc -c <greet.deb)" "$(sha256sum greet.deb)" >Packages`, control)
	index.Dir = dir
	output, err := index.CombinedOutput()
	require.NoError(w.t, err, "%s", output)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	w.t.Cleanup(server.Close)
	return strings.Replace(server.URL, "http://127.0.0.1", "apt.localhost", 1)
}

func TestPackagesAreInstalledAsRootAndUsedWithout(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	daemon, _ := w.useDocker()
	if _, err := exec.LookPath("apt-get"); err != nil {
		t.Skip("the image is made of this machine's apt")
	}
	host := w.aptRepository()
	image, err := daemon.ImageWith(w.ctx, testenv.Contents{
		Programs: []string{"apt-get", "/usr/lib/apt/methods/http", "/usr/lib/apt/methods/store", "dpkg", "dpkg-deb", "dpkg-split", "tar"},
		Folders:  []string{"/usr/share/dpkg"},
		Files: map[string]string{
			"/etc/passwd": "root:x:0:0::/root:/bin/sh\n_apt:x:42:65534::/:/bin/false\n", "/etc/apt/sources.list": "deb [trusted=yes] http://" + host + " ./\n",
			"/etc/apt/apt.conf.d/": "", "/etc/apt/preferences.d/": "", "/var/lib/apt/lists/partial/": "", "/var/cache/apt/archives/partial/": "",
			"/var/lib/dpkg/status": "", "/var/lib/dpkg/updates/": "", "/var/log/apt/": "", "/usr/bin/ldconfig": "",
		},
	}, "USER 1000")
	testenv.Require(t, err)
	w.project()
	w.workspace("image: %s\npackages: [greet]\ntest: greet", image)
	walled := w.runner("walled", "--sandbox", "docker", "--only-host", "other.localhost")
	assert.Contains(t, w.fails(w.start(justTest, "Test")), "package mirror could not be reached")
	require.NoError(t, walled.Stop())
	w.runner("one", "--sandbox", "docker", "--only-host", host)

	w.workspace("image: %s\npackages: [gret]\ntest: greet", image)
	assert.Regexp(t, "(?s)installing packages exited with status 100.*Unable to locate package gret", w.fails(w.start(justTest, "Test")))

	w.workspace("image: %s\npackages: [greet]\nsetup: greet >greeted\ntest: cat greeted; greet; stat -c 'owner %%u' /usr/bin/greet", image)
	key := w.start(justTest, "Test")
	w.succeeds(key)
	assert.Contains(t, w.output(key), "greetings, 1000\ngreetings, 1000\nowner 70\n")

	w.workspace("image: %s\npackages: [greet]\nsetup: echo other setup\ntest: greet", image)
	key = w.start(justTest, "Test")
	w.succeeds(key)
	assert.Equal(t, "other setup\ngreetings, 1000\n", w.output(key), "the packages are not installed again")
}

func TestAPrivateImageIsPulledWithAPasswordThatNoSandboxGets(t *testing.T) {
	const password = "registry-password"
	w := newWorldWithoutRunner(t, 0)
	w.useDocker()
	w.runner("one", "--sandbox", "docker")
	image := testenv.Registry{Password: password}.Serve(t)
	w.project("--image", image, "--test", "env | rev")

	w.pipe(password, "secret", "set", "ELSEWHERE", "--host", "registry.example.com", "--pull-user", "puller")
	assert.Contains(t, w.fails(w.start(justTest, "Test")), "--pull-user")

	w.pipe("an-older-password", "secret", "set", "ALL", "--host", image, "--pull-user", "puller")
	w.pipe(password+"\r\n", "secret", "set", "OWN", "--project", "api", "--host", "HTTPS://"+image, "--pull-user", "puller")
	key := w.start(justTest, "Test")
	w.succeeds(key)
	assert.Contains(t, w.output(key), "=HTAP")
	assert.NotContains(t, w.output(key), "=NWO")
	assert.NotContains(t, w.output(key), "drowssap")

	out, err := w.Try(w.ctx, password, "secret", "set", "BAD", "--host", "acme/image", "--pull-user", "puller")
	require.NoError(t, err)
	assert.Contains(t, out.Stderr, "needs --host to be a registry")
}
