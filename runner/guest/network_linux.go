package guest

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// A switchboard takes the sandbox's queries and connections for the Runner, and decides nothing.
type switchboard struct {
	// listening belongs to resolve. A listener is never closed: a program may keep an address for
	// ever, and would then reach any server in the sandbox that had bound the port on every address.
	listening map[string]bool
	slots     chan struct{}
	arrivals  chan *net.TCPConn
}

func newSwitchboard() *switchboard {
	return &switchboard{listening: map[string]bool{}, slots: make(chan struct{}, maxConnections), arrivals: make(chan *net.TCPConn)}
}

// resolve relays queries for as long as the guest lives.
func (b *switchboard) resolve(ctx context.Context, stream io.Writer, frames *frameReader) error {
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp4", Nameserver+":53")
	if err != nil {
		return err
	}
	defer socket.Close()
	if err := trustBundle(); err != nil {
		return err
	}
	report(stream, result{}, nil)

	query := make([]byte, maxQuery)
	for {
		n, asker, err := socket.ReadFrom(query)
		if err != nil {
			return err
		}
		answer, err := b.ask(ctx, stream, frames, query[:n])
		if err != nil {
			return err
		}
		if len(answer) > 0 {
			_, _ = socket.WriteTo(answer, asker)
		}
	}
}

func (b *switchboard) ask(ctx context.Context, stream io.Writer, frames *frameReader, query []byte) ([]byte, error) {
	if err := writeFrame(stream, frameData, query); err != nil {
		return nil, err
	}
	for {
		kind, payload, err := frames.next(maxChunk)
		if err != nil || kind != frameAddress {
			return payload, err
		}
		report(stream, result{}, b.listen(ctx, string(payload)))
	}
}

func (b *switchboard) listen(ctx context.Context, address string) error {
	if b.listening[address] {
		return nil
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(ctx, "tcp4", address)
	if err != nil {
		return err
	}
	b.listening[address] = true
	go b.admit(listener.(*net.TCPListener))
	return nil
}

// admit resets a connection past the limit, which could otherwise wait for ever behind idle ones.
func (b *switchboard) admit(listener *net.TCPListener) {
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // the sandbox is short of memory or descriptors
			continue
		}
		select {
		case b.slots <- struct{}{}:
			b.arrivals <- conn
		default:
			_ = conn.SetLinger(0)
			_ = conn.Close()
		}
	}
}

// carry waits for a connection and relays it. It closes the stream, so no result follows.
func (b *switchboard) carry(stream *yamux.Stream, frames *frameReader) {
	conn := <-b.arrivals
	defer func() { <-b.slots }()
	defer conn.Close()
	defer stream.Close()

	_ = writeFrame(stream, frameAddress, []byte(conn.LocalAddr().String()))
	go func() {
		if readErr, writeErr := copyFrames(stream, frameData, conn); readErr != nil {
			_ = stream.Close()
		} else if writeErr == nil {
			_ = writeFrame(stream, frameEnd, nil)
		}
	}()
	for {
		kind, payload, err := frames.next(maxChunk)
		if kind == frameEnd {
			break
		}
		if err == nil {
			_, err = conn.Write(payload)
		}
		if err != nil {
			_ = conn.SetLinger(0) // input that was cut short must not look complete
			return
		}
	}
	_ = conn.CloseWrite()
	_, _ = io.Copy(io.Discard, stream) // the program may go on sending until the Runner closes
}
