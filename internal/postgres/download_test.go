package postgres

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	embedded "github.com/fergusstrange/embedded-postgres"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The archive is packed as the real one is, but its program is only a script.
func TestADownloadIsUnpackedOnlyIfItsChecksumHolds(t *testing.T) {
	t.Parallel()
	pack := exec.CommandContext(t.Context(), "sh", "-ec", `mkdir bin; printf '#!/bin/sh\necho ran' > bin/postgres; chmod +x bin/postgres; tar -cJf - bin`)
	pack.Dir = t.TempDir()
	programs, err := pack.Output()
	require.NoError(t, err)
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	entry, err := archive.Create("postgres.txz")
	require.NoError(t, err)
	_, err = entry.Write(programs)
	require.NoError(t, err)
	require.NoError(t, archive.Close())

	source := func(checksum [sha256.Size]byte) embedded.Config {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, ".sha256") {
				fmt.Fprintf(w, "%x", checksum)
				return
			}
			_, _ = w.Write(jar.Bytes())
		}))
		t.Cleanup(server.Close)
		return embedded.DefaultConfig().BinaryRepositoryURL(server.URL)
	}
	parent := t.TempDir()
	target := filepath.Join(parent, "postgres")

	_, err = fetch(source(sha256.Sum256(nil)), target)
	require.ErrorContains(t, err, "checksums do not match")
	assert.NoDirExists(t, target)

	bin, err := fetch(source(sha256.Sum256(jar.Bytes())), target)
	require.NoError(t, err)
	out, err := exec.CommandContext(t.Context(), filepath.Join(bin, "postgres")).Output()
	require.NoError(t, err)
	assert.Equal(t, "ran\n", string(out))
	left, err := os.ReadDir(parent)
	require.NoError(t, err)
	assert.Len(t, left, 1)
}
