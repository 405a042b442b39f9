// Package web is what all pages in a browser share, and the pages for signing in. It reaches no database.
package web

import (
	"net/http"
	"strings"
	"time"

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

// SetCookie sets the cookie whose name is CookieName and a suffix, or deletes it if value is empty.
// Lax lets it come back with a provider's redirect.
func SetCookie(w http.ResponseWriter, url, suffix, value string, lifetime time.Duration) {
	cookie := &http.Cookie{
		Name: CookieName(url) + suffix, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: strings.HasPrefix(url, "https:"), SameSite: http.SameSiteLaxMode,
	}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'; "

// Render sends a page. Its forms may lead only to the control plane, and to the origins given.
func Render(w http.ResponseWriter, r *http.Request, status int, page templ.Component, formOrigins ...string) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy+strings.Join(append([]string{"form-action 'self'"}, formOrigins...), " "))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	templ.Handler(page, templ.WithStatus(status)).ServeHTTP(w, r)
}
