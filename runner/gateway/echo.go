package gateway

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/mask"
)

func (g *Gateway) newMasker(issued ...Forge) *mask.Masker {
	var secrets []string
	for _, credential := range g.credentials {
		secrets = append(secrets, credential.Value)
	}
	for _, forge := range slices.Concat(g.forges, issued) {
		if forge.Token != "" {
			secrets = append(secrets, forge.Token, forge.basic())
		}
	}
	return mask.New(secrets...)
}

// askForMaskable keeps a sandbox from choosing an answer in which an echo is compressed or cut up.
func askForMaskable(r *http.Request) {
	r.Header.Del("Accept-Encoding")
	r.Header.Del("Range")
}

// maskHeader puts placeholders back where it can, so that a link or a redirect still works.
func (o *origin) maskHeader(header http.Header) {
	for name, values := range header {
		if name == "Content-Length" {
			continue
		}
		for i, value := range values {
			for _, c := range o.credentials {
				if len(c.Value) >= mask.MinLength {
					value = strings.ReplaceAll(value, c.Value, c.Placeholder)
					value = strings.ReplaceAll(value, url.QueryEscape(c.Value), url.QueryEscape(c.Placeholder))
				}
			}
			values[i] = o.masker().String(value)
		}
	}
}

// maskedResponse hides the secrets that a server echoes, as the answer streams.
type maskedResponse struct {
	http.ResponseWriter
	origin *origin

	body         io.WriteCloser // nil for a body that is passed as it is
	begun, sized bool
	owed         int // bytes taken and not passed on
}

func (m *maskedResponse) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func (m *maskedResponse) WriteHeader(status int) {
	header := m.Header()
	m.origin.maskHeader(header)
	header.Del("Accept-Ranges") // see askForMaskable
	if status >= http.StatusOK && !compressed(header) {
		m.sized = header.Get("Content-Length") != ""
		m.body = m.origin.masker().Writer(writerFunc(func(p []byte) (int, error) {
			m.owed -= len(p)
			return m.ResponseWriter.Write(p)
		}))
	}
	m.ResponseWriter.WriteHeader(status)
}

func (m *maskedResponse) Write(p []byte) (int, error) {
	if !m.begun && isArchive(p) {
		m.body = nil
	}
	if m.begun = true; m.body == nil {
		return m.ResponseWriter.Write(p)
	}
	m.owed += len(p)
	return m.body.Write(p)
}

// finish follows a body that arrived whole. Masking shortens it, so spaces at its end make up the
// length that was promised.
func (m *maskedResponse) finish() {
	m.origin.maskHeader(m.Header()) // trailers
	if m.body == nil || m.body.Close() != nil || !m.sized {
		return
	}
	for spaces := strings.Repeat(" ", min(m.owed, 4<<10)); m.owed > 0; m.owed -= len(spaces) {
		if _, err := io.WriteString(m.ResponseWriter, spaces[:min(m.owed, len(spaces))]); err != nil {
			return
		}
	}
}

func compressed(header http.Header) bool {
	encoding := header.Get("Content-Encoding")
	return encoding != "" && !strings.EqualFold(encoding, "identity") ||
		header.Get("Content-Type") == "application/x-git-upload-pack-result"
}

// isArchive goes by the first bytes, since registries call a package anything. Masking one would
// break its checksum.
func isArchive(start []byte) bool {
	kind := http.DetectContentType(start)
	return kind == "application/x-gzip" || kind == "application/zip"
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
