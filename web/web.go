// Package web is the pages that people see in a browser. It only renders, and reaches no database.
package web

import (
	"embed"
	"net/http"
	"strings"

	"github.com/a-h/templ"
)

// SignInPath takes a path to come back to, as the parameter `next`.
const SignInPath = "/sign-in"

// CookieName names the cookie that holds a sign-in, on a control plane at that URL. Browsers let
// no other host set one with the prefix, but take it only over HTTPS.
func CookieName(url string) string {
	if strings.HasPrefix(url, "https:") {
		return "__Host-devboxes"
	}
	return "devboxes"
}

//go:embed assets
var assets embed.FS

// Assets serves the paths under /assets/.
func Assets() http.Handler { return http.FileServerFS(assets) }

// Render sends a page. Its forms may lead only to the control plane, and to the origins given.
func Render(w http.ResponseWriter, r *http.Request, status int, page templ.Component, formOrigins ...string) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'; "+
		strings.Join(append([]string{"form-action 'self'"}, formOrigins...), " "))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	templ.Handler(page, templ.WithStatus(status)).ServeHTTP(w, r)
}
