package driver

import (
	"regexp"
	"strings"
)

const (
	// maxComment leaves room, under GitHub's limit, for a marker.
	maxComment       = 65_000
	commentCutNotice = "\n\n*The rest does not fit in a comment.*"
)

var (
	validKey = regexp.MustCompile(`^[A-Za-z0-9-]{1,100}$`)
	// A marker counts only as a comment's very first bytes, where no quotation of it can stand.
	leadingMarker = regexp.MustCompile(`^` + markerPrefix + `([\w -]{1,120}) -->`)
	anyMarker     = regexp.MustCompile(markerPrefix + `[\w -]{1,120} -->`)
)

func checkKey(key string) error {
	if !validKey.MatchString(key) {
		return permanent("%.120q is not a comment's key: use up to 100 letters, digits and dashes", key)
	}
	return nil
}

// mark returns a comment's text as it is posted. Marks are stored on forges, so they can never change.
func mark(id, markdown string) string {
	return markerPrefix + id + " -->\n\n" + fit(markdown, maxComment, commentCutNotice)
}

// Marked reports whether text starts as all that a Forge posts does. Anyone can write that.
func Marked(text string) bool { return leadingMarker.MatchString(text) }

// unmark returns the id that text starts with, if any, and the text without markers.
func unmark(text string) (id, rest string) {
	if match := leadingMarker.FindStringSubmatch(text); match != nil {
		id = match[1]
	}
	return id, strings.TrimRight(tidy(anyMarker.ReplaceAllString(strings.ReplaceAll(text, "\x00", "\ufffd"), "")), " \t\n")
}
