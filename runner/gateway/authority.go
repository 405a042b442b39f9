package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"sync"
	"time"
)

const (
	maxLeaves = 256
	// A sandbox may run on another machine, with another clock.
	clockSkew = 24 * time.Hour
	// Longer than any Run, and shorter than the most that strict clients accept.
	validity = 90 * 24 * time.Hour
)

// authority signs for the hosts at which the gateway ends TLS.
type authority struct {
	key  *ecdsa.PrivateKey
	root *x509.Certificate

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

func newAuthority() *authority {
	key, now := newKey(), time.Now()
	template := &x509.Certificate{
		// OpenSSL finds an issuer by name, and an image may still hold an earlier Run's.
		Subject:   pkix.Name{CommonName: "devboxes gateway " + rand.Text()},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(validity),
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	root := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
	return &authority{key: key, root: root, leaves: map[string]*tls.Certificate{}}
}

func (a *authority) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw})
}

// leaf takes a valid host name.
func (a *authority) leaf(name string) tls.Certificate {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf, ok := a.leaves[name]; ok {
		return *leaf
	}
	key := newKey()
	der := must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"devboxes gateway"}},
		DNSNames:  []string{name},
		NotBefore: a.root.NotBefore, NotAfter: a.root.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, a.root, key.Public(), a.key))
	if len(a.leaves) == maxLeaves {
		clear(a.leaves)
	}
	a.leaves[name] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return *a.leaves[name]
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// must is for calls that only a mistake in this file could fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
