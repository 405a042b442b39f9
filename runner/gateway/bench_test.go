package gateway_test

import (
	"crypto/tls"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/runner/gateway"
)

// compare fetches one answer on a kept connection, directly and by each of the gateway's ways.
func compare(b *testing.B, size int) {
	chunk := make([]byte, min(size, 1<<20))
	handler := func(w http.ResponseWriter, _ *http.Request) {
		for range size / len(chunk) {
			_, _ = w.Write(chunk)
		}
	}
	r := newRig(b, gateway.Config{Allow: patterns(b, "example.com"), Credentials: []gateway.Credential{credential(b, "api.example.com")}})
	direct := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: publicRoots}}}
	for _, way := range []struct {
		name, url string
		client    *http.Client
	}{
		{"TLS/direct", r.host("443", handler).URL, direct},
		{"TLS/passed", "https://example.com", r.client},
		{"TLS/credential", "https://api.example.com", r.client},
		{"HTTP/direct", r.host("80", handler).URL, direct},
		{"HTTP/gateway", "http://example.com", r.client},
	} {
		b.Run(way.name, func(b *testing.B) {
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				response, err := way.client.Do(r.request(http.MethodGet, way.url, "", "Authorization", "Bearer "+placeholder))
				require.NoError(b, err)
				n, err := io.Copy(io.Discard, response.Body)
				response.Body.Close()
				require.NoError(b, err)
				require.EqualValues(b, size, n)
			}
		})
	}
}

func BenchmarkDownload(b *testing.B) { compare(b, 64<<20) }

func BenchmarkRequest(b *testing.B) { compare(b, 100) }

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		gateway.New(gateway.Config{}).Close()
	}
}
