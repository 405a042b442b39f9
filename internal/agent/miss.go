package agent

import (
	"regexp"
	"strings"
)

const (
	// An excerpt is long enough to copy from, and no longer.
	maxExcerptLines = 40
	maxExcerpt      = 3 << 10
	// minAnchor is the shortest text that says anything about where an edit belongs.
	minAnchor = 8
)

var lineNumbers = regexp.MustCompile(`(?m)^ *\d+\t`)

// explainMiss says why before is not in a file, so that the next try can succeed. text is the file
// as the model sees it, with its secrets masked.
func explainMiss(text, before, after string) string {
	if strings.Contains(text, before) {
		return "It takes in a hidden secret, or bytes that are not UTF-8 and show as \uFFFD. Edit the text on either side instead."
	}
	if bare := lineNumbers.ReplaceAllString(before, ""); bare != "" && strings.Contains(text, bare) {
		return "It includes the line numbers that read shows. Leave them out."
	}
	excerpt := func(line int) string {
		return page(text, line, min(1+strings.Count(strings.TrimSpace(before), "\n"), maxExcerptLines), maxExcerpt).Text
	}
	if line := findIgnoringSpace(text, before); line > 0 {
		return "It differs from these lines only in white space:\n" + excerpt(line)
	}
	if len(after) >= minAnchor && !strings.Contains(before, after) && strings.Contains(text, after) {
		return `"new" is there already, at line ` + lineList(text, find(text, after)) + ", so this edit may have been made."
	}
	for i, line := range strings.SplitN(strings.TrimSpace(before), "\n", maxExcerptLines) {
		if line = strings.TrimSpace(line); len(line) >= minAnchor && strings.Count(text, line) == 1 {
			return "Part of it matches here:\n" + excerpt(max(1, lineAt(text, strings.Index(text, line))-i))
		}
	}
	return "Read the file again, and copy the text exactly."
}

// findIgnoringSpace returns the line on which part starts, or 0.
func findIgnoringSpace(text, part string) int {
	spaces := strings.NewReplacer(" ", "", "\t", "", "\u00a0", "", "\r", "")
	text, part = spaces.Replace(text), strings.TrimSpace(spaces.Replace(part))
	if i := strings.Index(text, part); i >= 0 && part != "" {
		return lineAt(text, i)
	}
	return 0
}
