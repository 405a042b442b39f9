package gateway

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
)

// maxHelloBytes is twice the largest ClientHello that crypto/tls reads, for its records' framing.
const maxHelloBytes = 128 << 10

type protocol int

const (
	speaksNothing protocol = iota
	speaksTLS
	speaksHTTP // version 1
	speaksOther
)

var (
	tlsHandshake     = []byte{22, 3}
	unrecognizedName = []byte{21, 3, 3, 0, 2, 2, 112} // a fatal alert

	requestLine = regexp.MustCompile(`^\S+ +\S+ +HTTP/1\.\d\s*$`)
	methods     = []string{"GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT ", "TRACE "}
)

// peek closes the channel once r has a byte or has ended. Until then nothing else may use r.
func peek(r *bufio.Reader) <-chan struct{} {
	spoke := make(chan struct{})
	go func() {
		defer close(spoke)
		_, _ = r.Peek(1) // the next read meets the same end
	}()
	return spoke
}

// sniff consumes nothing, and waits for more only while the bytes so far could begin TLS or a
// request: a client of another protocol may be waiting for its answer.
func sniff(r *bufio.Reader) (protocol, error) {
	for need := 1; need <= r.Size(); need = r.Buffered() + 1 {
		if _, err := r.Peek(need); errors.Is(err, io.EOF) && need > 1 {
			return speaksOther, nil
		} else if err != nil {
			return speaksNothing, err
		}
		start, _ := r.Peek(r.Buffered())
		if protocol := recognize(start); protocol != speaksNothing {
			return protocol, nil
		}
	}
	return speaksHTTP, nil // with a long URL
}

func recognize(start []byte) protocol {
	line, _, whole := bytes.Cut(start, []byte("\n"))
	beginsRequest := func(method string) bool {
		return strings.HasPrefix(method, string(line[:min(len(line), len(method))]))
	}
	switch {
	case bytes.HasPrefix(start, tlsHandshake):
		return speaksTLS
	case whole && requestLine.Match(line):
		return speaksHTTP
	case bytes.HasPrefix(tlsHandshake, start), !whole && slices.ContainsFunc(methods, beginsRequest):
		return speaksNothing
	}
	return speaksOther
}

// serverName reads a ClientHello with crypto/tls's own parser, and leaves it to be read again.
func serverName(from *client) (name string, err error) {
	var read bytes.Buffer
	enough := errors.New("the hello has been read")
	err = tls.Server(eavesdropper{from, io.TeeReader(io.LimitReader(from, maxHelloBytes), &read)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, enough
		},
	}).Handshake() //nolint:noctx // the connection closes with its context
	if !errors.Is(err, enough) {
		return "", err
	}
	from.unread = read.Bytes()
	return name, nil
}

// eavesdropper reads a connection and never answers.
type eavesdropper struct {
	net.Conn
	in io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.in.Read(p) }
func (eavesdropper) Write(p []byte) (int, error)  { return len(p), nil }
