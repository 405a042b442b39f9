package guest

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/hashicorp/yamux"
)

// What a driver provides in a sandbox that has a way out.
const (
	// Nameserver is the only one in resolv.conf. The guest must be able to bind ports below 1024.
	Nameserver = "127.0.0.53"
	// Bundle holds the certificates to trust, in PEM.
	Bundle = "/.devboxes/ca-bundle.pem"
	// TrustStore holds the same in PKCS #12, with no password.
	TrustStore = "/.devboxes/truststore.p12"
)

const (
	// maxConnections is how many may be open at once. Each can hold a window of the Runner's memory.
	// With the calls and their cancellations it stays under the 256 streams that yamux lets go
	// unacknowledged, so connections cannot keep a command from starting.
	maxConnections = 128
	// maxQuery is the classic limit of DNS over UDP, and twice the longest name.
	maxQuery = 512
	// queriesPerSecond is how many are answered before the rest wait for the next second.
	queriesPerSecond = 1000
)

// Outside is what a guest relays its sandbox's traffic to. All that it is given is untrusted.
type Outside interface {
	// Answer returns the reply to a DNS query, or nil for none. Until it returns it may call listen,
	// which has the guest take connections at an address from then on. Queries come one at a time.
	Answer(query []byte, listen func(netip.AddrPort) error) []byte
	// Serve carries a connection that the guest says was made to conn.AddrPort(). It must return
	// when ctx ends.
	Serve(ctx context.Context, conn *Conn)
}

// Relay makes the guest its sandbox's resolver, and has later commands trust Bundle. It returns once
// that is so, and outside is served until Close. As in Hello, the end of ctx cuts the guest off.
func (c *Client) Relay(ctx context.Context, outside Outside) error {
	defer context.AfterFunc(ctx, func() { _ = c.fail(ErrUnresponsive) })()
	stream, err := c.open(request{Op: opResolve})
	if err != nil {
		return err
	}
	frames := &frameReader{r: stream}
	if err := c.outcome(frames); err != nil {
		return err
	}
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.relaying.Go(func() {
		defer stop()
		<-c.session.CloseChan()
	})
	c.relaying.Go(func() { _ = c.cutOff(c.answerQueries(serving, stream, frames, outside)) })
	c.relaying.Go(func() { _ = c.cutOff(c.acceptConnections(serving, outside)) })
	return nil
}

// outcome reads the result of a step on a stream that stays open.
func (c *Client) outcome(frames *frameReader) error {
	payload, err := frames.expect(frameResult, maxChunk)
	if err != nil {
		return c.cutOff(err)
	}
	res, err := decodeResult(payload)
	if err != nil {
		return c.cutOff(err)
	}
	if res.Failure != nil {
		return res.Failure
	}
	return nil
}

func (c *Client) answerQueries(ctx context.Context, stream io.Writer, frames *frameReader, outside Outside) error {
	listen := func(address netip.AddrPort) error {
		if err := writeFrame(stream, frameAddress, []byte(address.String())); err != nil {
			return c.cutOff(err)
		}
		return c.outcome(&frameReader{r: frames.r}) // frames still holds the query
	}
	for {
		nextSecond := time.After(time.Second)
		for range queriesPerSecond {
			query, err := frames.expect(frameData, maxQuery)
			if err != nil {
				return err
			}
			if err := writeFrame(stream, frameData, outside.Answer(query, listen)); err != nil {
				return err
			}
		}
		select {
		case <-nextSecond:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// acceptConnections keeps one stream waiting for the next connection, while there is room for it.
// The guest thus opens no streams, and cannot have more connections than it was offered.
func (c *Client) acceptConnections(ctx context.Context, outside Outside) error {
	slots := make(chan struct{}, maxConnections)
	for {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		stream, address, err := c.accept()
		if err != nil {
			return err
		}
		c.relaying.Go(func() {
			defer func() { <-slots }()
			c.carry(ctx, stream, address, outside)
		})
	}
}

func (c *Client) accept() (*yamux.Stream, netip.AddrPort, error) {
	stream, err := c.open(request{Op: opAccept})
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	payload, err := (&frameReader{r: stream}).expect(frameAddress, uint32(len("255.255.255.255:65535")))
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	address, err := netip.ParseAddrPort(string(payload))
	if err != nil {
		return nil, netip.AddrPort{}, fmt.Errorf("%w: an unreadable address", ErrMisbehaved)
	}
	return stream, address, nil
}
