// Package giturl reads the addresses of repositories and forges as people type or paste them.
// Its errors never repeat an address, which may hold a credential.
package giturl

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/devboxes/devboxes/internal/egress"
)

// maxNameLength is GitHub's and Gitea's limit on a repository's name.
const maxNameLength = 100

// URL is the address of a repository: on an HTTP server, or in a folder.
type URL struct {
	scheme string // https or http; empty for a folder
	host   string // in lower case, with no default port
	path   string // absolute and unescaped; on a server, without .git
	dotGit bool   // the server may need .git after path
}

// String returns the form to show, which is the same for every spelling. To keep a URL, store
// Clone instead: it alone remembers a typed .git.
func (u URL) String() string {
	return u.format(u.dotGit && looksLikePage(u.host, u.path))
}

// Clone returns what to hand git. It ends in .git only if that was typed, since some servers need
// it and others refuse it. Parsing it gives u again, exactly.
func (u URL) Clone() string { return u.format(u.dotGit) }

func (u URL) format(dotGit bool) string {
	if u.IsPath() {
		return u.path
	}
	address := url.URL{Scheme: u.scheme, Host: u.host, Path: u.path}
	if dotGit {
		address.Path += ".git"
	}
	return address.String()
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// Name returns the last element, made safe as a folder's name and as a word in a command: ASCII
// letters, digits and ._-, never empty, never "..", ".git" or an option.
func (u URL) Name() string {
	name := unsafeInName.ReplaceAllString(trimDotGit(path.Base(u.path)), "-")
	name = strings.Trim(name[:min(len(name), maxNameLength)], "-")
	if strings.Trim(name, ".") == "" || strings.EqualFold(name, ".git") {
		return "repository"
	}
	return name
}

// IsPath reports whether the repository is a folder.
func (u URL) IsPath() bool { return u.scheme == "" }

// IsLocal reports whether the repository is a folder, or on a host written as loopback.
func (u URL) IsLocal() bool {
	return u.IsPath() || egress.IsLoopbackHost((&url.URL{Host: u.host}).Hostname())
}

// Equal reports whether both name one repository. Forges ignore letter case; folders do not.
func (u URL) Equal(other URL) bool {
	if u.IsPath() {
		return u == other
	}
	return u.scheme == other.scheme && u.host == other.host && strings.EqualFold(u.path, other.path)
}

// Under returns the repository's "owner/name" if it is on the forge at baseURL. The schemes must
// match too, so that a token meant for HTTPS never travels in the clear.
func (u URL) Under(baseURL string) (ownerAndName string, ok bool) {
	base, err := ParseBase(baseURL)
	if err != nil || base.Scheme != u.scheme || base.Host != u.host {
		return "", false
	}
	prefix := base.Path + "/"
	if len(u.path) < len(prefix) || !strings.EqualFold(u.path[:len(prefix)], prefix) {
		return "", false
	}
	if rest := u.path[len(prefix):]; strings.Contains(rest, "/") {
		return rest, true
	}
	return "", false
}

func hasDotGit(s string) bool { return strings.EqualFold(path.Ext(s), ".git") }

func trimDotGit(s string) string {
	if hasDotGit(s) {
		return s[:len(s)-len(".git")]
	}
	return s
}
