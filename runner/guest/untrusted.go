package guest

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"unicode"
)

// maxMessage bounds a message that comes from inside a sandbox, in characters.
const maxMessage = 1000

// Printable makes text from inside a sandbox fit for an error: one short line with no control codes.
func Printable(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.*s", maxMessage, strings.ToValidUTF8(strings.Join(words, " "), "?"))
}

// From the yamux specification: version, type, flags, stream and length.
const (
	muxHeader   = 12
	muxTypeData = 0
	muxFlagSYN  = 1
)

// A doorman reads the guest's yamux frames before yamux does, and refuses those that start
// something. yamux spends a goroutine on every ping and a buffer on every new stream, so a guest
// could otherwise make the Runner grow.
type doorman struct {
	io.ReadWriteCloser
	refused atomic.Bool

	header []byte // what has arrived of the current header
	body   int64  // what has yet to arrive of the current body
}

func (d *doorman) Read(p []byte) (int, error) {
	n, err := d.ReadWriteCloser.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		if d.body > 0 {
			skip := min(d.body, int64(len(rest)))
			d.body, rest = d.body-skip, rest[skip:]
			continue
		}
		take := min(muxHeader-len(d.header), len(rest))
		d.header, rest = append(d.header, rest[:take]...), rest[take:]
		if len(d.header) < muxHeader {
			break
		}
		if d.header[0] != 0 || binary.BigEndian.Uint16(d.header[2:])&muxFlagSYN != 0 {
			d.refused.Store(true)
			return 0, ErrMisbehaved
		}
		if d.header[1] == muxTypeData {
			d.body = int64(binary.BigEndian.Uint32(d.header[8:]))
		}
		d.header = d.header[:0]
	}
	return n, err
}
