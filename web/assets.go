package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
)

// htmx is the file of its npm release, unchanged, under the Zero-Clause BSD licence.
//
//go:embed assets
var assets embed.FS

type asset struct {
	plain, gzipped []byte
	version        string
}

var prepared = sync.OnceValue(func() map[string]asset {
	files, _ := assets.ReadDir("assets") // nothing embedded can fail to be read
	all := map[string]asset{}
	for _, file := range files {
		plain, _ := assets.ReadFile("assets/" + file.Name())
		var packed bytes.Buffer
		packer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
		_, _ = packer.Write(plain)
		_ = packer.Close()
		all[file.Name()] = asset{plain, packed.Bytes(), fmt.Sprintf("%.6x", sha256.Sum256(plain))}
	}
	return all
})

// Asset returns a file's address, which changes when the file does.
func Asset(name string) string { return "/assets/" + name + "?v=" + prepared()[name].version }

func styleSheets() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(prepared())), func(name string) bool { return path.Ext(name) != ".css" })
}

// Assets serves the paths under /assets/.
func Assets() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file, ok := prepared()[strings.TrimPrefix(r.URL.Path, "/assets/")]
		if !ok {
			http.NotFound(w, r)
			return
		}
		header, body := w.Header(), file.plain
		header.Set("Content-Type", mime.TypeByExtension(path.Ext(r.URL.Path)))
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Vary", "Accept-Encoding")
		if r.URL.Query().Get("v") == file.version { // during an upgrade, a page may ask the wrong replica
			header.Set("Cache-Control", "public, max-age=31536000, immutable")
		}
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			header.Set("Content-Encoding", "gzip")
			body = file.gzipped
		}
		_, _ = w.Write(body)
	})
}
