package giturl

import (
	"regexp"
	"strings"
)

// twoLevelHosts keep every repository at /owner/name, so whatever follows is a page.
var twoLevelHosts = map[string]bool{"github.com": true, "bitbucket.org": true, "codeberg.org": true, "gitea.com": true}

// isPublicForge reports whether host is known to serve HTTPS, with or without .git.
func isPublicForge(host string) bool { return twoLevelHosts[host] || host == "gitlab.com" }

// page matches what GitHub and Gitea put after a repository. On an unknown host, any word alone
// could be a repository in a subgroup, so each must be followed by what it takes.
var page = regexp.MustCompile(`^(` +
	`(tree|blob|blame|raw|commits|compare)/[^/]+|` +
	`(pull|pulls|issues|merge_requests|actions/runs)/\d+|` +
	`(src/(branch|tag|commit)|releases/tag)/[^/]+|` +
	`commit/[0-9a-f]{7,}` +
	`)(/|$)`)

// trimPage cuts the path of a repository's page down to the repository's.
func trimPage(host, path string) string {
	path, _, isGitLab := strings.Cut(path+"/", "/-/")
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/") // the first is empty
	upTo := func(i int) string { return strings.Join(parts[:min(i, len(parts))], "/") }
	if twoLevelHosts[host] {
		return upTo(3)
	}
	for i, part := range parts {
		if hasDotGit(part) {
			return upTo(i + 1)
		}
	}
	if isGitLab {
		return upTo(len(parts))
	}
	startsPage := func(i int) bool { return page.MatchString(strings.Join(parts[i:min(i+3, len(parts))], "/")) }
	for i := 3; i < len(parts); i++ {
		// In /git/acme/tree/src/branch/main, the repository is named tree.
		if startsPage(i) && !startsPage(i+1) {
			return upTo(i)
		}
	}
	return upTo(len(parts))
}

// looksLikePage reports whether a repository's path needs its .git to be read whole.
func looksLikePage(host, path string) bool { return trimPage(host, path) != path }
