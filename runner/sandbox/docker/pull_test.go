package docker_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
)

const manifestType = "application/vnd.docker.distribution.manifest.v2+json"

// serveImage starts a registry on loopback that holds one new image, and returns its name. The
// image's top layer is served by layer, which is given the right content.
func serveImage(t *testing.T, arch string, layer func(http.ResponseWriter, *http.Request, []byte)) string {
	t.Helper()
	base, err := testenv.ImageLayer()
	testenv.Require(t, err)
	top := uniqueLayer(t)
	digest := func(blob []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(blob)) }
	describe := func(kind string, blob []byte) string {
		return fmt.Sprintf(`{"mediaType":"application/vnd.docker.%s","size":%d,"digest":%q}`, kind, len(blob), digest(blob))
	}
	config := fmt.Appendf(nil, `{"os":"linux","architecture":%q,"config":{},"rootfs":{"type":"layers","diff_ids":[%q,%q]}}`, arch, digest(base), digest(top))
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"config":%s,"layers":[%s,%s]}`, manifestType,
		describe("container.image.v1+json", config), describe("image.rootfs.diff.tar", base), describe("image.rootfs.diff.tar", top))

	mux := http.NewServeMux()
	serve := func(path, contentType string, blob []byte) {
		mux.HandleFunc("GET /v2/"+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Docker-Content-Digest", digest(blob))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(blob))
		})
	}
	serve("{$}", "application/json", []byte("{}"))
	serve("team/image/manifests/1", manifestType, manifest)
	serve("team/image/manifests/"+digest(manifest), manifestType, manifest)
	serve("team/image/blobs/"+digest(config), "application/octet-stream", config)
	serve("team/image/blobs/"+digest(base), "application/octet-stream", base)
	mux.HandleFunc("GET /v2/team/image/blobs/"+digest(top), func(w http.ResponseWriter, r *http.Request) { layer(w, r, top) })
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"errors":[{"code":"MANIFEST_UNKNOWN","message":"manifest unknown"}]}`)
	})
	registry := httptest.NewServer(mux)
	t.Cleanup(registry.Close)

	name := strings.TrimPrefix(registry.URL, "http://") + "/team/image:1"
	t.Cleanup(func() {
		_, _ = testenv.Docker(t).Client.ImageRemove(context.WithoutCancel(t.Context()), name, image.RemoveOptions{})
	})
	return name
}

// uniqueLayer is one that no daemon has, so that it must be downloaded.
func uniqueLayer(t *testing.T) []byte {
	t.Helper()
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	require.NoError(t, archive.WriteHeader(&tar.Header{Name: rand.Text()}))
	require.NoError(t, archive.Close())
	return layer.Bytes()
}

func intact(w http.ResponseWriter, _ *http.Request, layer []byte) { _, _ = w.Write(layer) }

func TestPullsAMissingImageOnce(t *testing.T) {
	t.Parallel()
	var heard []string
	spec := sandbox.Spec{Image: serveImage(t, runtime.GOARCH, intact), Progress: func(line string) { heard = append(heard, line) }}

	assert.Contains(t, succeed(t, open(t, newDriver(t), spec), "git version"), "git version")
	require.NotEmpty(t, heard)
	assert.Equal(t, "Pulling "+spec.Image, heard[0])
	assert.Contains(t, heard[len(heard)-1], "Pulled "+spec.Image)

	heard = nil
	open(t, newDriver(t), spec)
	assert.Empty(t, heard)
}

func TestPullOfAnUnknownTag(t *testing.T) {
	t.Parallel()
	name := serveImage(t, runtime.GOARCH, intact) + "-typo"
	assert.Regexp(t, "cannot pull the image "+name+": .*(manifest unknown|not found).*check its name", refuse(t, name))
}

func TestPullThatFailsInItsProgressStream(t *testing.T) {
	t.Parallel()
	name := serveImage(t, runtime.GOARCH, func(w http.ResponseWriter, _ *http.Request, layer []byte) {
		_, _ = w.Write(make([]byte, len(layer)))
	})
	assert.Regexp(t, "cannot pull the image "+name+": .*digest", refuse(t, name))
}

func TestStalledPullEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	name := serveImage(t, runtime.GOARCH, func(http.ResponseWriter, *http.Request, []byte) {
		cancel()
		<-t.Context().Done()
	})
	_, err := sandbox.Open(ctx, newDriver(t), sandbox.Spec{Image: name})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestGuestFollowsTheImagesProcessor(t *testing.T) {
	t.Parallel()
	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	assert.ErrorContains(t, refuse(t, serveImage(t, other, intact)), "has no devboxes-guest for linux/"+other)
}
