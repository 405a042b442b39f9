package blueprint

import (
	"embed"
	"regexp"
	"strings"
)

const (
	// Default names the Blueprint of a Project that has chosen none.
	Default = "ticket"
	// TaskboxDefault takes its place in a taskbox.
	TaskboxDefault = "task"
	// WorkspaceCheck names the Blueprint that workspace.check runs.
	WorkspaceCheck = "workspace-check"
)

//go:embed builtin/*.yaml prompts/*.md
var builtins embed.FS

// promptKey matches a key whose value names a prompt file. Only built-in Blueprints can have one.
var promptKey = regexp.MustCompile(`(?m)^( +)(\w+): prompts/(\S+)$`)

// Builtin returns the source of a Blueprint that ships with devboxes. Its prompts are written out
// in it, so that a Session keeps those that it began with, and a team can copy it whole.
func Builtin(name string) (source []byte, ok bool) {
	source, err := builtins.ReadFile("builtin/" + name + ".yaml")
	return promptKey.ReplaceAllFunc(source, inline), err == nil
}

func inline(key []byte) []byte {
	parts := promptKey.FindStringSubmatch(string(key))
	indent := parts[1]
	block := []byte(indent + parts[2] + ": |\n")
	for line := range strings.Lines(prompt(parts[3])) {
		if line != "\n" {
			block = append(block, indent+"  "...)
		}
		block = append(block, line...)
	}
	return block
}

// prompt returns the text of a file in prompts/.
func prompt(file string) string {
	text, _ := builtins.ReadFile("prompts/" + file) // A test sees to it that each one named is there.
	return strings.TrimSpace(string(text))
}

// Builtins names the Blueprints that ship with devboxes, in alphabetical order.
func Builtins() []string {
	files, _ := builtins.ReadDir("builtin") // The folder is embedded, so it is always there.
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.TrimSuffix(file.Name(), ".yaml")
	}
	return names
}
