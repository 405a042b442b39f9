package guest

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func framed(kind frameKind, payload string) string {
	var b strings.Builder
	_ = writeFrame(&b, kind, []byte(payload))
	return b.String()
}

var (
	ready   = framed(frameResult, "{}")
	dialled = framed(frameAddress, "127.128.0.1:443")
)

// testOutside has the guest listen at each query, and hands connections to serve.
type testOutside struct {
	serve   func(context.Context, *Conn)
	queries atomic.Int64
}

func (o *testOutside) Serve(ctx context.Context, conn *Conn) { o.serve(ctx, conn) }

func (o *testOutside) Answer(query []byte, listen func(netip.AddrPort) error) []byte {
	o.queries.Add(1)
	_ = listen(netip.MustParseAddrPort("127.128.0.1:443"))
	return query
}

// relayingGuest returns a client whose guest runs the script for each stream's operation, and
// otherwise succeeds at calls and has no traffic. A script's stream stays open.
func relayingGuest(t *testing.T, scripts map[operation]func(*yamux.Stream)) *Client {
	ours, theirs := net.Pipe()
	config := muxConfig()
	config.EnableKeepAlive = false
	session, err := yamux.Server(theirs, config)
	require.NoError(t, err)
	answer := func(stream *yamux.Stream) {
		var req request
		_, payload, _ := (&frameReader{r: stream}).next(maxRequest)
		_ = gob.NewDecoder(bytes.NewReader(payload)).Decode(&req)
		switch script := scripts[req.Op]; {
		case script != nil:
			script(stream)
		case req.Op == opResolve:
			send(ready)(stream)
		case req.Op == opExec:
			sendLast(ready)(stream)
		}
	}
	go func() {
		for stream, err := session.AcceptStream(); err == nil; stream, err = session.AcceptStream() {
			go answer(stream)
		}
	}()
	client, err := NewClient(ours)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

func send(text string) func(*yamux.Stream) {
	return func(stream *yamux.Stream) { _, _ = io.WriteString(stream, text) }
}

func sendLast(text string) func(*yamux.Stream) {
	return func(stream *yamux.Stream) {
		send(text)(stream)
		_ = stream.Close()
	}
}

func once(script func(*yamux.Stream)) func(*yamux.Stream) {
	var done atomic.Bool
	return func(stream *yamux.Stream) {
		if !done.Swap(true) {
			script(stream)
		}
	}
}

func drain(_ context.Context, conn *Conn) { _, _ = io.Copy(io.Discard, conn) }

var brokenTraffic = map[string]struct {
	op   operation
	sent string
}{
	"a query before it is ready": {opResolve, framed(frameData, "query")},
	"a huge query":               {opResolve, ready + framed(frameData, strings.Repeat("x", maxQuery+1))},
	"an unreadable result":       {opResolve, ready + framed(frameData, "query") + framed(frameResult, "{")},
	"no address":                 {opAccept, framed(frameData, "data")},
	"an unreadable address":      {opAccept, framed(frameAddress, "example.com:443")},
	"a huge frame":               {opAccept, dialled + "\x02\xff\xff\xff\xff"},
	"an unknown frame":           {opAccept, dialled + ready},
	"data after the end":         {opAccept, dialled + framed(frameEnd, "") + framed(frameData, "more")},
}

func TestBrokenTrafficCutsTheGuestOff(t *testing.T) {
	for name, c := range brokenTraffic {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				client := relayingGuest(t, map[operation]func(*yamux.Stream){c.op: once(send(c.sent))})
				_ = client.Relay(t.Context(), &testOutside{serve: drain})
				synctest.Wait()
				assert.ErrorIs(t, client.Err(), ErrMisbehaved)
			})
		})
	}
}

func TestConnectionsAreBoundedAndStarveNoCommand(t *testing.T) {
	for name, serve := range map[string]func(context.Context, *Conn){
		"kept by both ends":    func(ctx context.Context, _ *Conn) { <-ctx.Done() },
		"kept by only a guest": func(context.Context, *Conn) {},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				var served atomic.Int64
				client := relayingGuest(t, map[operation]func(*yamux.Stream){opAccept: send(dialled)})
				require.NoError(t, client.Relay(t.Context(), &testOutside{serve: func(ctx context.Context, conn *Conn) {
					served.Add(1)
					serve(ctx, conn)
				}}))
				synctest.Wait()
				assert.EqualValues(t, maxConnections, served.Load())
				_, err := client.Exec(t.Context(), Command{Args: []string{"true"}})
				assert.NoError(t, err)
			})
		})
	}
}

func TestUnreadConnectionHoldsOneWindow(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var sent atomic.Int64
		client := relayingGuest(t, map[operation]func(*yamux.Stream){opAccept: once(func(stream *yamux.Stream) {
			send(dialled)(stream)
			for sent.Load() < 4*window && writeFrame(stream, frameData, make([]byte, maxChunk)) == nil {
				sent.Add(maxChunk)
			}
		})})
		require.NoError(t, client.Relay(t.Context(), &testOutside{serve: func(ctx context.Context, _ *Conn) { <-ctx.Done() }}))
		synctest.Wait()
		assert.InDelta(t, window, sent.Load(), maxChunk)
	})
}

func TestQueriesArePaced(t *testing.T) {
	bubble(t, func(t *testing.T) {
		client := relayingGuest(t, map[operation]func(*yamux.Stream){
			opResolve: send(ready + strings.Repeat(framed(frameData, "query")+ready, 3*queriesPerSecond)),
		})
		var outside testOutside
		require.NoError(t, client.Relay(t.Context(), &outside))
		time.Sleep(1500 * time.Millisecond)
		assert.EqualValues(t, 2*queriesPerSecond, outside.queries.Load())
	})
}

func TestConnTellsHowItsInputEnded(t *testing.T) {
	for name, c := range map[string]struct {
		script func(*yamux.Stream)
		want   error
	}{
		"in good order": {send(dialled + framed(frameData, "text") + framed(frameEnd, "")), nil},
		"cut short":     {sendLast(dialled + framed(frameData, "text")), syscall.ECONNRESET},
		"not in time":   {send(dialled + framed(frameData, "text")), os.ErrDeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				var text []byte
				ended := make(chan error)
				client := relayingGuest(t, map[operation]func(*yamux.Stream){opAccept: once(c.script)})
				require.NoError(t, client.Relay(t.Context(), &testOutside{serve: func(_ context.Context, conn *Conn) {
					err := conn.SetDeadline(time.Now().Add(time.Second))
					if err == nil {
						text, err = io.ReadAll(conn)
					}
					ended <- err
				}}))
				require.ErrorIs(t, <-ended, c.want)
				assert.Equal(t, "text", string(text))
			})
		})
	}
}
