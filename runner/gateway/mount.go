package gateway

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
)

// mountPort is one that no server in a sandbox is likely to want, and below those that Linux hands out.
const mountPort = 31080

const mountDomain = ".devboxes.internal"

// Mount has the Runner itself answer plain HTTP at a new URL, until unmount. Only a sandbox that
// is told the URL can find it, and it is not listed as a Visit.
func (g *Gateway) Mount(handler http.Handler) (url string, unmount func()) {
	name := strings.ToLower(rand.Text()) + mountDomain
	g.mounts.Store(name, handler)
	return fmt.Sprintf("http://%s:%d", name, mountPort), func() { g.mounts.Delete(name) }
}

// isMount holds after the unmount too, so that a program that lingers is not taken to want a host.
func isMount(name string) bool { return strings.HasSuffix(name, mountDomain) }

// mounted looks the name up at each request, as a connection can outlast its mount.
func (g *Gateway) mounted(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler, ok := g.mounts.Load(name); ok {
			handler.(http.Handler).ServeHTTP(w, r)
		} else {
			http.Error(w, "devboxes gateway: the step that had this address is over", http.StatusGone)
		}
	})
}
