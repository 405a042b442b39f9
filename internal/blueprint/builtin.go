package blueprint

import (
	"embed"
	"strings"
)

const (
	// Default names the Blueprint of a Project that has chosen none.
	Default = "quick"
	// WorkspaceCheck names the Blueprint that workspace.check runs.
	WorkspaceCheck = "workspace-check"
)

//go:embed builtin/*.yaml prompts/*.md
var builtins embed.FS

// Builtin returns the source of a Blueprint that ships with devboxes.
func Builtin(name string) (source []byte, ok bool) {
	source, err := builtins.ReadFile("builtin/" + name + ".yaml")
	return source, err == nil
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
