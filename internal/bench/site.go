package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// The site has two names: TLS to one is passed through, and the other wants a secret.
const openHost, keyedHost = "open.localhost", "keyed.localhost"

// site is a TLS server on loopback that answers /N with N bytes, and the client that is timed on it.
type site struct {
	*httptest.Server
	root, secret string
	client       string // the program's path
}

func (r *rig) startSite(ctx context.Context) error {
	s := &site{secret: rand.Text(), client: filepath.Join(r.Dir, "client")}
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s", "-o", s.client, "github.com/devboxes/devboxes/internal/bench/client")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the client: %w\n%s", err, out)
	}

	public, private, _ := ed25519.GenerateKey(nil) // the system's randomness never fails
	template := &x509.Certificate{DNSNames: []string{openHost, keyedHost}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return err
	}
	s.root = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	s.Server = httptest.NewUnstartedServer(s.handler())
	s.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	s.StartTLS()
	r.Push(func() error { s.Close(); return nil })
	r.site = s

	// The gateway in this process checks the site's certificate, as it would any host's.
	roots := filepath.Join(r.Dir, "roots")
	return errors.Join(os.Mkdir(roots, 0o700), os.WriteFile(filepath.Join(roots, "site.pem"), []byte(s.root), 0o600), os.Setenv("SSL_CERT_DIR", roots))
}

func (s *site) handler() http.HandlerFunc {
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	return func(w http.ResponseWriter, request *http.Request) {
		if request.TLS.ServerName == keyedHost && request.Header.Get("Authorization") != s.secret {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		size, _ := strconv.Atoi(request.URL.Path[1:])
		w.Header().Set("Content-Length", strconv.Itoa(size))
		for ; size > 0; size -= len(noise) {
			if _, err := w.Write(noise[:min(size, len(noise))]); err != nil {
				return
			}
		}
	}
}

func (s *site) address(host string) string {
	return net.JoinHostPort(host, strconv.Itoa(s.Listener.Addr().(*net.TCPAddr).Port))
}

func (s *site) url(host string, size int) string {
	return fmt.Sprintf("https://%s/%d", s.address(host), size)
}
