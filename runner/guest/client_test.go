package guest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The real guest is tested in real sandboxes, by package sandbox. These tests script guests that
// misbehave. A synctest bubble skips the waiting, and fails on a goroutine left behind.

// bubble empties yamux's global pool of timers on both sides, since none may cross a bubble's edge.
func bubble(t *testing.T, test func(*testing.T)) {
	emptyPools := func() {
		runtime.GC()
		runtime.GC()
	}
	emptyPools()
	defer emptyPools()
	synctest.Test(t, test)
}

// rawGuest returns a client whose guest reads everything and writes only what the test does.
func rawGuest(t *testing.T) (*Client, net.Conn) {
	ours, theirs := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, theirs) }()
	return connect(t, ours), theirs
}

// scriptedGuest returns a client whose guest handles the first call with script, and acknowledges
// later ones without doing anything.
func scriptedGuest(t *testing.T, script func(*yamux.Stream)) *Client {
	ours, theirs := net.Pipe()
	config := muxConfig()
	config.EnableKeepAlive = false
	session, err := yamux.Server(theirs, config)
	require.NoError(t, err)
	go func() {
		for handle := script; ; handle = func(stream *yamux.Stream) { _ = stream.Close() } {
			stream, err := session.AcceptStream()
			if err != nil {
				return
			}
			go handle(stream)
		}
	}()
	return connect(t, ours)
}

func connect(t *testing.T, door net.Conn) *Client {
	client, err := NewClient(door)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, client.Close())
		time.Sleep(time.Minute) // on the bubble's clock, for scripts that are asleep
	})
	return client
}

func muxFrame(kind byte, flags uint16, stream, length uint32) []byte {
	frame := binary.BigEndian.AppendUint16([]byte{0, kind}, flags)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(frame, stream), length)
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestGuestMayStartNothing(t *testing.T) {
	for name, frame := range map[string][]byte{
		"a stream":   muxFrame(1, muxFlagSYN, 2, 0),
		"a ping":     muxFrame(2, muxFlagSYN, 0, 1),
		"plain text": []byte("Welcome to this image\n"),
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				client, door := rawGuest(t)
				harmless := append(muxFrame(muxTypeData, 0, 99, uint32(len(frame))), frame...)
				for _, b := range harmless {
					_, _ = door.Write([]byte{b})
				}
				synctest.Wait()
				require.NoError(t, client.Err(), "a frame's body is not a header")

				for _, b := range frame {
					_, _ = door.Write([]byte{b})
				}
				synctest.Wait()
				assert.ErrorIs(t, client.Err(), ErrMisbehaved)
			})
		})
	}
}

func TestBrokenRepliesCutTheGuestOff(t *testing.T) {
	frame := func(kind frameKind, payload string) string {
		var b strings.Builder
		_ = writeFrame(&b, kind, []byte(payload))
		return b.String()
	}
	for name, c := range map[string]struct {
		reply string
		want  error
	}{
		"a huge frame":          {"\x02\xff\xff\xff\xff", ErrMisbehaved},
		"an unknown frame":      {frame(99, ""), ErrMisbehaved},
		"an unreadable result":  {frame(frameResult, "{"), ErrMisbehaved},
		"output after a result": {frame(frameResult, "{}") + frame(frameData, "more"), ErrMisbehaved},
		"no result":             {frame(frameData, "partial"), ErrGone},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				client := scriptedGuest(t, func(stream *yamux.Stream) {
					_, _ = io.WriteString(stream, c.reply)
					_ = stream.Close()
				})
				_, err := client.ReadFile(t.Context(), "file", 100)
				require.ErrorIs(t, err, c.want)
				assert.ErrorIs(t, client.Err(), c.want)
			})
		})
	}
}

// flood sends output for ever, whatever it is told.
func flood(stream *yamux.Stream) {
	for writeFrame(stream, frameData, make([]byte, maxChunk)) == nil {
		time.Sleep(20 * time.Millisecond)
	}
}

func TestNoGuestOutlastsTheGrace(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *Client{
		"reads nothing": func(t *testing.T) *Client {
			ours, _ := net.Pipe()
			return connect(t, ours)
		},
		"says nothing": func(t *testing.T) *Client {
			client, _ := rawGuest(t)
			return client
		},
		"ignores the call": func(t *testing.T) *Client { return scriptedGuest(t, func(*yamux.Stream) {}) },
		"never closes": func(t *testing.T) *Client {
			return scriptedGuest(t, func(stream *yamux.Stream) { _ = writeFrame(stream, frameResult, []byte("{}")) })
		},
		"prints for ever": func(t *testing.T) *Client { return scriptedGuest(t, flood) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				client, started := start(t), time.Now()
				_, _ = client.Exec(within(t, time.Second), Command{Args: []string{"true"}, Stdout: io.Discard})
				assert.LessOrEqual(t, time.Since(started), time.Second+grace)
				assert.ErrorIs(t, client.Err(), ErrUnresponsive)
			})
		})
	}
}

// This one runs on the real clock: yamux waits on a mutex, which would stop a bubble's.
func TestGuestThatStopsInTheMiddleOfAFrame(t *testing.T) {
	t.Parallel()
	ours, theirs := net.Pipe()
	client, err := NewClient(ours)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.ReadFull(theirs, make([]byte, muxHeader)) // the call's stream exists
		_, _ = theirs.Write(append(muxFrame(muxTypeData, 0, 1, 100), "half"...))
		cancel()
		_, _ = io.Copy(io.Discard, theirs)
	}()
	_, err = client.Exec(ctx, Command{Args: []string{"true"}})
	assert.ErrorIs(t, err, ErrUnresponsive)
}

func TestFrozenGuestFailsACallWithNoDeadline(t *testing.T) {
	bubble(t, func(t *testing.T) {
		client, _ := rawGuest(t)
		_, err := client.Exec(t.Context(), Command{Args: []string{"true"}})
		assert.ErrorIs(t, err, ErrGone)
	})
}

func TestEndlessFileIsNotKept(t *testing.T) {
	bubble(t, func(t *testing.T) {
		content, err := scriptedGuest(t, flood).ReadFile(t.Context(), "file", 1<<20)
		require.ErrorIs(t, err, ErrUnresponsive)
		assert.Nil(t, content)
	})
}

func TestSlowCallerIsNotBlamedOnTheGuest(t *testing.T) {
	bubble(t, func(t *testing.T) {
		client := scriptedGuest(t, func(stream *yamux.Stream) {
			_ = writeFrame(stream, frameData, []byte("output"))
			_ = writeFrame(stream, frameResult, []byte(`{"Exit":{"Code":137,"Interrupted":true}}`))
			_ = stream.Close()
		})
		exit, err := client.Exec(within(t, time.Second), Command{Stdout: writerFunc(func(p []byte) (int, error) {
			time.Sleep(10 * grace)
			return len(p), nil
		})})
		require.NoError(t, err)
		assert.True(t, exit.Interrupted)
		assert.NoError(t, client.Err())
	})
}

func TestGuestsWordsAreMadePrintable(t *testing.T) {
	bubble(t, func(t *testing.T) {
		client := scriptedGuest(t, func(stream *yamux.Stream) {
			_ = writeFrame(stream, frameResult, []byte(`{"Failure":{"Message":"a\u001b[2J\r\nb`+strings.Repeat("c", 5000)+`"}}`))
			_ = stream.Close()
		})
		_, err := client.ReadFile(t.Context(), "file", 1)
		assert.EqualError(t, err, ("a [2J b" + strings.Repeat("c", 5000))[:maxMessage])
	})
}

func TestGuestOfAnotherRelease(t *testing.T) {
	bubble(t, func(t *testing.T) {
		_, err := scriptedGuest(t, func(stream *yamux.Stream) {
			_ = writeFrame(stream, frameResult, []byte(`{"Version":99}`))
			_ = stream.Close()
		}).Hello(t.Context())
		assert.ErrorContains(t, err, "install both from one release")
	})
}
