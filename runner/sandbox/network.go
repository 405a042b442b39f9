package sandbox

import (
	"context"
	"net"
)

// Network is a sandbox's only way out. The guest is the sandbox's resolver: it asks about each
// name, listens on a loopback address for the ports that come back, and hands over each connection.
// A Network is safe for concurrent use, and may serve several sandboxes.
type Network interface {
	// Lookup returns the ports on which a name, in lower case and with no final dot, may be
	// reached. None refuses the name.
	Lookup(name string) []uint16
	// Serve carries one connection to a name and port, until either side or ctx ends it, and closes
	// it. The sandbox is not trusted to have called Lookup.
	Serve(ctx context.Context, conn Conn, name string, port uint16)
	// Authority is a certificate, in PEM, that the sandbox trusts beside the public roots.
	Authority() []byte
}

// Conn is a connection from a program in a sandbox.
type Conn interface {
	net.Conn
	// CloseWrite ends the program's input, and leaves its output open.
	CloseWrite() error
}
