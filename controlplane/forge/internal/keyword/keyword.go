// Package keyword disarms the words with which a pull request closes an issue.
package keyword

import "regexp"

// closing is every keyword of GitHub, Gitea and GitLab, before anything that names an issue.
var closing = regexp.MustCompile(`(?i)((?:^|[^a-z0-9/])` +
	`(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?|reopen(?:s|ed)?))` +
	`([\s:*_]+(?:issues?\s+)?[\[<*_\\]*` +
	`(?:[\w./-]*\\?[#!]\d|(?-i:[A-Z][A-Z0-9_]+|gh)-\d|https?://\S+/(?:issues|work_items|pulls?)/\d))`)

// Defuse puts a zero-width space after each keyword. The issue is still linked.
func Defuse(text string) string { return closing.ReplaceAllString(text, "$1\u200b$2") }
