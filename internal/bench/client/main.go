// Command client fetches a URL over one kept connection, which it opens with a HEAD. It prints how
// many nanoseconds each request took to standard error, and trusts the certificate in $ROOT too.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

func main() {
	count := flag.Int("n", 1, "how many requests to make")
	onStdio := flag.Bool("stdio", false, "use standard input and output as the connection")
	flag.Parse()
	if err := run(flag.Arg(0), *count, *onStdio); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(url string, count int, onStdio bool) error {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return err
	}
	roots.AppendCertsFromPEM([]byte(os.Getenv("ROOT")))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	if onStdio {
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return stdio{}, nil }
	}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", os.Getenv("KEY"))
	var report []byte
	for i := range 1 + count {
		if request.Method = http.MethodGet; i == 0 {
			request.Method = http.MethodHead
		}
		started := time.Now()
		if err := fetch(transport, request); err != nil {
			return err
		}
		report = fmt.Appendln(report, time.Since(started).Nanoseconds())
	}
	_, err = os.Stderr.Write(report)
	return err
}

func fetch(transport *http.Transport, request *http.Request) error {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// stdio is as much of a connection as a Transport uses.
type stdio struct{ net.Conn }

func (stdio) Read(p []byte) (int, error)       { return os.Stdin.Read(p) }
func (stdio) Write(p []byte) (int, error)      { return os.Stdout.Write(p) }
func (stdio) SetWriteDeadline(time.Time) error { return nil }
func (stdio) Close() error                     { return nil }
