package guest

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"unicode"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// FuzzDoorman compares the doorman, whole and a byte at a time, with a plain walk over the frames.
func FuzzDoorman(f *testing.F) {
	syn := muxFrame(1, muxFlagSYN, 2, 0)
	f.Add(syn)
	f.Add(slices.Concat(muxFrame(muxTypeData, 0, 1, muxHeader), syn, muxFrame(1, 0, 1, window)))
	f.Add(slices.Concat(muxFrame(muxTypeData, 0, 1, 1<<32-1), syn))
	f.Add([]byte("Welcome to this image\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		refuse := false
		for rest := sent; len(rest) >= muxHeader && !refuse; {
			refuse = rest[0] != 0 || rest[3]&muxFlagSYN != 0
			size := int64(muxHeader)
			if rest[1] == muxTypeData {
				size += int64(binary.BigEndian.Uint32(rest[8:]))
			}
			rest = rest[min(size, int64(len(rest))):]
		}
		for _, r := range []io.Reader{bytes.NewReader(sent), iotest.OneByteReader(bytes.NewReader(sent))} {
			passed, err := io.ReadAll(&doorman{ReadWriteCloser: readOnly{Reader: r}})
			require.Equal(t, refuse, err != nil)
			assert.True(t, refuse || bytes.Equal(sent, passed))
		}
	})
}

type readOnly struct {
	io.Reader
	io.WriteCloser
}

// FuzzFrames checks that frames are read as they were written, into a bounded buffer.
func FuzzFrames(f *testing.F) {
	f.Add([]byte(dialled + framed(frameData, "text") + framed(frameEnd, "")))
	f.Add([]byte("\x02\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		frames := frameReader{r: bytes.NewReader(sent)}
		var rewritten bytes.Buffer
		for kind, payload, err := frames.next(maxQuery); err == nil; kind, payload, err = frames.next(maxQuery) {
			require.NoError(t, writeFrame(&rewritten, kind, payload))
		}
		assert.True(t, bytes.HasPrefix(sent, rewritten.Bytes()))
		assert.LessOrEqual(t, len(frames.buf), maxQuery)
	})
}

// FuzzReplies sends bytes on the stream of a call, of names or of a connection. Whatever
// they are, the call returns a printable error or none, and Close leaves no goroutine.
func FuzzReplies(f *testing.F) {
	ops := []operation{opExec, opResolve, opAccept}
	for _, c := range brokenTraffic {
		f.Add(uint(slices.Index(ops, c.op)), c.sent)
	}
	f.Add(uint(0), framed(frameData, "output")+framed(frameResult, `{"Failure":{"Message":"\u001b[2J"}}`))
	f.Add(uint(1), ready+framed(frameData, "query")+framed(frameResult, `{"Failure":{"Message":"in use"}}`))
	f.Add(uint(2), dialled+framed(frameData, "text")+framed(frameEnd, ""))
	f.Fuzz(func(t *testing.T, op uint, sent string) {
		bubble(t, func(t *testing.T) {
			client := relayingGuest(t, map[operation]func(*yamux.Stream){ops[op%3]: once(sendLast(sent))})
			err := client.Relay(t.Context(), &testOutside{serve: func(_ context.Context, conn *Conn) { _, _ = io.Copy(conn, conn) }})
			if err == nil {
				_, err = client.Exec(t.Context(), Command{Args: []string{"true"}})
			}
			synctest.Wait()
			if err != nil {
				assert.False(t, slices.ContainsFunc([]rune(err.Error()), unicode.IsControl), "%q", err)
			}
		})
	})
}
