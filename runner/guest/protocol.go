// Package guest is both ends of a sandbox's only door: the server that runs inside it as its first
// process, and the Runner's client, which trusts nothing that the server says.
//
// The door carries yamux, with one stream a call. The Runner sends a request frame, then its input
// as data frames and an end frame. The guest sends output frames, then a result frame, and closes.
// A broken door reads like a closed stream, so only an end or a result frame completes anything.
//
// The Runner opens the streams of a sandbox's traffic too. On the one for names, the guest sends a
// result when it is ready, then each query as data. The Runner may send addresses to listen on, and
// gets a result for each, before it sends the answer as data. On a stream for a connection, the
// guest sends the address that was dialled, then each side sends data and an end frame, which is a
// half close. To close the stream is to close the connection.
//
// The package imports only the standard library and yamux, to keep the guest small.
package guest

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/hashicorp/yamux"
)

// Paths that a driver provides in every sandbox.
const (
	// Program is where the guest is installed.
	Program = "/.devboxes/guest"
	// Workspace is the guest's working directory, writable by any user.
	Workspace = "/workspace"
	// SpareHome becomes $HOME when the image's user has no home that it can write to.
	SpareHome = "/.devboxes/home"
)

const (
	// version changes whenever a Runner could misread an older guest.
	version = 2

	// maxRequest is above the 2 MiB that Linux usually allows for arguments and environment.
	maxRequest = 4 << 20
	// maxChunk bounds every other frame. It is the capacity of a pipe.
	maxChunk = 64 << 10
	// window is how much of a call may be in flight, and so what a stalled call costs in memory.
	window = 1 << 20
)

// ErrTooLarge means that a file is over the limit that its reader set.
var ErrTooLarge = errors.New("file is too large")

type operation uint8

const (
	opHello operation = iota + 1
	opExec
	opRead
	opWrite
	// opCancel has a stream of its own because unread input may be blocking that of its target.
	opCancel
	opResolve
	opAccept
)

// A request is encoded with gob, which keeps arguments and paths that are not UTF-8.
type request struct {
	Op operation

	Args, Env          []string
	Dir                string
	HasStdin, TwoPipes bool

	Path  string
	Limit int64

	Stream uint32
}

// A result is encoded with JSON, whose decoder is safe on hostile input.
type result struct {
	Failure *failure `json:",omitempty"`

	Version       int  `json:",omitzero"`
	HasSh, HasGit bool `json:",omitzero"`

	Exit Exit `json:",omitzero"`
}

func decodeResult(payload []byte) (result, error) {
	var res result
	if json.Unmarshal(payload, &res) != nil {
		return result{}, fmt.Errorf("%w: an unreadable result", ErrMisbehaved)
	}
	return res, nil
}

// Exit is how a command ended.
type Exit struct {
	// Code is the exit status, or 128 plus the signal that ended the command.
	Code int
	// Interrupted is true when the guest killed the command because the Runner asked.
	Interrupted bool
	// Strain is what the whole sandbox went through while the command ran.
	Strain Strain
}

// Strain counts a sandbox's encounters with its limits.
type Strain struct {
	// MemoryKills is the number of processes killed for lack of memory.
	MemoryKills int64
	// ProcessDenials is the number of times that the process limit was enforced.
	ProcessDenials int64
	// ThrottledPeriods is the number of CPUPeriods in which the CPU quota ran out.
	ThrottledPeriods int64
}

// CPUPeriod is the period over which drivers apply a CPU quota.
const CPUPeriod = 100 * time.Millisecond

// A failure is an error in transit.
type failure struct {
	Message string
	// Is holds the text of the sentinel that the error matches, if any.
	Is string
}

var sentinels = []error{fs.ErrNotExist, fs.ErrPermission, ErrTooLarge}

func (f *failure) Error() string { return Printable(f.Message) }

func (f *failure) Unwrap() error {
	for _, sentinel := range sentinels {
		if f.Is == sentinel.Error() {
			return sentinel
		}
	}
	return nil
}

type frameKind byte

const (
	frameRequest frameKind = iota + 1
	frameData
	frameStderr
	frameEnd
	frameResult
	frameAddress
)

const frameHeader = 5 // the kind, then the length of the payload

// writeFrame makes a single write, so that concurrent frames on a stream never mix.
func writeFrame(w io.Writer, kind frameKind, payload []byte) error {
	frame := make([]byte, frameHeader, frameHeader+len(payload))
	return sendFrame(w, kind, append(frame, payload...))
}

// sendFrame fills in the header that frame starts with, and writes it.
func sendFrame(w io.Writer, kind frameKind, frame []byte) error {
	frame[0] = byte(kind)
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-frameHeader))
	_, err := w.Write(frame)
	return err
}

// copyFrames sends all of r as frames. It tells a failure of r from a failure of w.
func copyFrames(w io.Writer, kind frameKind, r io.Reader) (readErr, writeErr error) {
	frame := make([]byte, frameHeader+maxChunk)
	for {
		n, err := r.Read(frame[frameHeader:])
		if n > 0 {
			if err := sendFrame(w, kind, frame[:frameHeader+n]); err != nil {
				return nil, err
			}
		}
		if err == io.EOF {
			return nil, nil
		}
		if err != nil {
			return err, nil
		}
	}
}

type frameReader struct {
	r   io.Reader
	buf []byte
}

// next returns a frame of at most limit bytes, which is valid until the following call.
func (f *frameReader) next(limit uint32) (frameKind, []byte, error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(f.r, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > limit {
		return 0, nil, fmt.Errorf("%w: a frame of %d bytes", ErrMisbehaved, size)
	}
	if int(size) > len(f.buf) {
		f.buf = make([]byte, size)
	}
	_, err := io.ReadFull(f.r, f.buf[:size])
	return frameKind(header[0]), f.buf[:size], err
}

// expect is next for a frame that can be of only one kind.
func (f *frameReader) expect(want frameKind, limit uint32) ([]byte, error) {
	kind, payload, err := f.next(limit)
	if err == nil && kind != want {
		err = fmt.Errorf("%w: a frame of kind %d", ErrMisbehaved, kind)
	}
	return payload, err
}

func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.MaxStreamWindowSize = window
	// This also limits the answer to a ping, which is slow in a sandbox that is short of memory.
	config.ConnectionWriteTimeout = time.Minute
	config.LogOutput = io.Discard
	return config
}
