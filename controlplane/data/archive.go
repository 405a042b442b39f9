package data

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"path"
	"slices"
	"time"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const chunkBytes = 256 << 10

// archive is a .tar.gz on its way to a client. A tar file's size comes before it, so whatever has
// no bound is split into numbered files.
type archive struct {
	folder  string
	created time.Time

	files  *tar.Writer
	gzip   *gzip.Writer
	buffer *bufio.Writer
	sent   *chunks
}

func newArchive(folder string, send func(*v1.ExportOrganizationResponse) error) *archive {
	a := &archive{folder: folder, created: time.Now().UTC().Truncate(time.Second), sent: &chunks{send: send, digest: sha256.New()}}
	a.buffer = bufio.NewWriterSize(a.sent, chunkBytes)
	a.gzip = gzip.NewWriter(a.buffer)
	a.files = tar.NewWriter(a.gzip)
	return a
}

// add blocks for as long as the client does, so call it with no query open.
func (a *archive) add(name string, content []byte) error {
	err := a.files.WriteHeader(&tar.Header{Name: path.Join(a.folder, name), Size: int64(len(content)), Mode: 0o600, ModTime: a.created})
	if err == nil {
		_, err = a.files.Write(content)
	}
	return err
}

func (a *archive) addJSON(name string, value any) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return a.add(name, append(content, '\n'))
}

// flush sends what has been added, however little it is.
func (a *archive) flush() error {
	if err := a.gzip.Flush(); err != nil {
		return err
	}
	return a.buffer.Flush()
}

// end marks the archive as whole, both in its own formats and in the stream.
func (a *archive) end(sessions int64) error {
	for _, step := range []func() error{a.files.Close, a.gzip.Close, a.buffer.Flush} {
		if err := step(); err != nil {
			return err
		}
	}
	end := &v1.ExportEnd{Bytes: a.sent.bytes, Sha256: hex.EncodeToString(a.sent.digest.Sum(nil)), Sessions: sessions}
	return a.sent.send(&v1.ExportOrganizationResponse{Part: &v1.ExportOrganizationResponse_End{End: end}})
}

// chunks sends what is written to it as messages.
type chunks struct {
	send   func(*v1.ExportOrganizationResponse) error
	digest hash.Hash
	bytes  int64
}

func (c *chunks) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		if err := c.send(&v1.ExportOrganizationResponse{Part: &v1.ExportOrganizationResponse_Data{Data: chunk}}); err != nil {
			return 0, err
		}
	}
	c.bytes += int64(len(data))
	return c.digest.Write(data)
}
