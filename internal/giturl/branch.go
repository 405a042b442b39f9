package giturl

import (
	"errors"
	"fmt"
	"strings"
)

// maxBranchLength is what forges store, and what fits in a file's name.
const maxBranchLength = 255

// ValidBranch says why git would not take name as a branch's, or returns nil. Beyond the rules of
// git check-ref-format --branch, it refuses invisible characters.
func ValidBranch(name string) error {
	switch {
	case name == "":
		return errors.New("the branch's name is empty")
	case len(name) > maxBranchLength:
		return fmt.Errorf("the branch's name is longer than %d bytes", maxBranchLength)
	}
	if rule := brokenRule(name); rule != "" {
		return fmt.Errorf("%q is not a branch's name: it cannot %s", name, rule)
	}
	return nil
}

func brokenRule(name string) string {
	parts := "/" + name + "/"
	switch {
	case name == "HEAD" || name == "@":
		return "be HEAD or @"
	case name[0] == '-':
		return "start with a dash"
	case !printable(name) || strings.Contains(name, " "):
		return "have spaces or invisible characters"
	case strings.ContainsAny(name, `~^:?*[\`) || strings.Contains(name, "..") || strings.Contains(name, "@{"):
		return `have any of ~ ^ : ? * [ \ .. @{`
	case strings.Contains(parts, "//"):
		return "start or end with a slash, or have two in a row"
	case strings.Contains(parts, "/.") || strings.Contains(parts, ".lock/"):
		return "have a part that starts with a dot or ends with .lock"
	case strings.HasSuffix(name, "."):
		return "end with a dot"
	}
	return ""
}
