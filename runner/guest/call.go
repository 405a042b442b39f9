package guest

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// grace is how long a guest has to end a call that it was told to stop.
	grace = 10 * time.Second
	// maxTrailing is how much output is still delivered by then: more than can be in flight.
	maxTrailing = 4 * window
)

// streams are the caller's ends of a call. Any may be nil.
type streams struct {
	in          io.Reader
	out, stderr io.Writer
}

// An exchange is the Runner's side of one call.
type exchange struct {
	streams
	stream     *yamux.Stream
	interrupt  func()
	delivering atomic.Bool
	// callerErr is the first failure of the caller's own reader or writers.
	callerErr atomic.Pointer[error]
}

func (c *Client) call(ctx context.Context, req request, ends streams) (result, error) {
	if err := ctx.Err(); err != nil {
		return result{}, err
	}
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return result{}, ctx.Err()
	}

	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	x := &exchange{streams: ends, interrupt: interrupt}
	done := make(chan struct{})
	defer close(done)
	defer context.AfterFunc(ctx, func() { c.awaitEnd(x, done) })()

	var err error
	if x.stream, err = c.open(req); err != nil {
		return result{}, err
	}
	defer x.stream.Close()
	defer context.AfterFunc(ctx, func() { c.cancel(x.stream.StreamID()) })()
	if x.in != nil {
		go x.send()
	}

	res, err := x.receive(ctx)
	switch callerErr := x.callerErr.Load(); {
	case err != nil:
		return result{}, c.cutOff(err)
	case callerErr != nil:
		return result{}, *callerErr
	case res.Failure != nil:
		return result{}, res.Failure
	}
	return res, nil
}

func (c *Client) open(req request) (*yamux.Stream, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(req); err != nil {
		return nil, err
	}
	if encoded.Len() > maxRequest {
		return nil, fmt.Errorf("the arguments and environment are over %d MiB: pass long text in a file", maxRequest>>20)
	}
	stream, err := c.session.OpenStream()
	if err == nil {
		err = writeFrame(stream, frameRequest, encoded.Bytes())
	}
	if err != nil {
		return nil, c.fail(ErrGone)
	}
	return stream, nil
}

// cancel tells the guest to stop the call on a stream.
func (c *Client) cancel(target uint32) {
	// A guest that ignored these streams would leave their buffers with the Runner.
	defer time.AfterFunc(grace, func() { _ = c.fail(ErrUnresponsive) }).Stop()
	if stream, err := c.open(request{Op: opCancel, Stream: target}); err == nil {
		_, _ = io.Copy(io.Discard, stream)
		_ = stream.Close()
	}
}

// awaitEnd cuts the guest off unless an interrupted call ends in time. yamux's deadlines would not
// do: half a frame blocks a read past them. Time spent in the caller's writers is not the guest's.
func (c *Client) awaitEnd(x *exchange, done <-chan struct{}) {
	const tick = grace / 100
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for left := grace; left > 0; {
		select {
		case <-done:
			return
		case <-ticker.C:
			if !x.delivering.Load() {
				left -= tick
			}
		}
	}
	_ = c.fail(ErrUnresponsive)
}

func (x *exchange) abort(err error) {
	x.callerErr.CompareAndSwap(nil, &err)
	x.interrupt()
}

// send ignores the stream's errors: either the call is over, or receive meets them too.
func (x *exchange) send() {
	readErr, writeErr := copyFrames(x.stream, frameData, x.in)
	if readErr != nil {
		x.abort(fmt.Errorf("read the input: %w", readErr))
	} else if writeErr == nil {
		_ = writeFrame(x.stream, frameEnd, nil)
	}
}

func (x *exchange) receive(ctx context.Context) (result, error) {
	frames := frameReader{r: x.stream}
	trailing := 0
	for {
		kind, payload, err := frames.next(maxChunk)
		if err != nil {
			return result{}, err
		}
		if ctx.Err() != nil {
			trailing += frameHeader + len(payload)
		}
		switch {
		case kind == frameResult:
			return x.finish(payload)
		case kind != frameData && kind != frameStderr:
			return result{}, fmt.Errorf("%w: a frame of kind %d", ErrMisbehaved, kind)
		case trailing <= maxTrailing:
			x.deliver(kind, payload)
		}
	}
}

func (x *exchange) deliver(kind frameKind, payload []byte) {
	w := x.out
	if kind == frameStderr {
		w = x.stderr
	}
	if w == nil || x.callerErr.Load() != nil {
		return
	}
	x.delivering.Store(true)
	defer x.delivering.Store(false)
	if _, err := w.Write(payload); err != nil {
		x.abort(err)
	}
}

// finish waits for the guest to close the stream, since one left open would hold its buffer.
func (x *exchange) finish(payload []byte) (result, error) {
	res, err := decodeResult(payload)
	if err != nil {
		return result{}, err
	}
	if n, _ := io.ReadFull(x.stream, make([]byte, 1)); n > 0 {
		return result{}, fmt.Errorf("%w: output after the result", ErrMisbehaved)
	}
	return res, nil
}
