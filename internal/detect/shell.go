package detect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// reachesOut matches shell text that could change the meaning of what is chained after it.
var reachesOut = regexp.MustCompile(`[;|#\n]|(^|[^&])&($|[^&])|\b(cd|exit|exec|set)\b`)

// chain runs commands in order, once each, until one fails.
func chain(commands ...string) string {
	var kept []string
	for _, command := range commands {
		if command != "" && !slices.Contains(kept, command) {
			kept = append(kept, command)
		}
	}
	return strings.Join(kept, " && ")
}

// enclose makes a repository's own shell text safe to chain.
func enclose(text string) string {
	if _, err := shellquote.Split(text); err != nil || reachesOut.MatchString(text) {
		return shellquote.Join("sh", "-c", text)
	}
	return text
}

// within runs a command in a folder.
func within(dir, command string) string {
	if dir == "." || command == "" {
		return command
	}
	return "(cd " + quotePath(dir) + " && " + command + ")"
}

// quotePath makes a relative path one word that no program takes for an option.
func quotePath(name string) string {
	if strings.IndexAny(name, "-+#") == 0 {
		name = "./" + name
	}
	return shellquote.Join(name)
}
