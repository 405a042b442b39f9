package workspace

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/devboxes/devboxes/internal/cli/human"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Format writes the Workspaces of a Project and its repositories as the file that [Parse] reads.
func Format(project *v1.Project) string {
	root := workspaceNode(project.GetWorkspace())
	var repositories mapping
	for _, repository := range project.GetRepositories() {
		own := workspaceNode(repository.GetWorkspace())
		repositories.add(repository.GetName(), own.node())
	}
	root.add("repositories", repositories.node())

	var file strings.Builder
	encoder := yaml.NewEncoder(&file)
	encoder.SetIndent(2)
	if err := encoder.Encode(&yaml.Node{Kind: yaml.MappingNode, Content: root}); err != nil {
		panic(err) // Every node is a map, a list or valid text, and a Builder takes every write.
	}
	return reveal(file.String())
}

func workspaceNode(w *v1.Workspace) mapping {
	var m mapping
	m.add("image", setting(w.GetImage()))
	m.add("packages", list(w.GetPackages()))
	m.add("setup", script(w.GetSetupCommand()))
	m.add("setup_inputs", list(w.GetSetupInputs()))
	m.add("test", script(w.GetTestCommand()))
	m.add("variables", variablesNode(w.GetVariables()))
	var services mapping
	for _, service := range w.GetServices() {
		services.add(service.GetName(), serviceNode(service))
	}
	m.add("services", services.node())
	m.add("memory", size(w.GetMemoryBytes()))
	m.add("cpus", quantity(w.GetCpus()))
	m.add("processes", quantity(float64(w.GetProcesses())))
	m.add("allow", list(w.GetAllowedHosts()))
	m.add("read", list(w.GetReadableRepositories()))
	return m
}

func serviceNode(s *v1.Service) *yaml.Node {
	var m mapping
	m.add("image", setting(s.GetImage()))
	imageOnly := len(m)
	m.add("command", script(s.GetCommand()))
	m.add("variables", variablesNode(s.GetVariables()))
	m.add("port", quantity(float64(s.GetPort())))
	m.add("ready", script(s.GetReadyCommand()))
	m.add("memory", size(s.GetMemoryBytes()))
	if len(m) == imageOnly {
		return setting(s.GetImage())
	}
	return m.node()
}

func variablesNode(variables map[string]string) *yaml.Node {
	var m mapping
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		m.add(name, scalar(variables[name]))
	}
	return m.node()
}

// mapping is keys and values in turn. Here and below, a nil node is a value that is not set.
type mapping []*yaml.Node

func (m *mapping) add(key string, value *yaml.Node) {
	if value != nil {
		*m = append(*m, scalar(key), value)
	}
}

func (m *mapping) node() *yaml.Node {
	if len(*m) == 0 {
		return nil
	}
	return &yaml.Node{Kind: yaml.MappingNode, Content: *m}
}

func list(items []string) *yaml.Node {
	if len(items) == 0 {
		return nil
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		node.Content = append(node.Content, scalar(item))
	}
	return node
}

func quantity(n float64) *yaml.Node {
	if n == 0 {
		return nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatFloat(n, 'f', -1, 64)}
}

func size(bytes int64) *yaml.Node {
	if bytes == 0 {
		return nil
	}
	return scalar(human.Bytes(bytes))
}

// script ends a block with the line break that tidying took off, for a plain | in place of |-.
func script(text string) *yaml.Node {
	if strings.Contains(text, "\n") {
		text += "\n"
	}
	return setting(text)
}

func setting(text string) *yaml.Node {
	if text == "" {
		return nil
	}
	return scalar(text)
}

// scalar uses double quotes for text that needs escapes, or whose outer space a block would lose.
func scalar(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(text, "\ufffd")}
	if strings.ContainsFunc(text, hidden) || strings.TrimLeft(text, " \t\n") != text || strings.HasSuffix(text, "\n\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// hidden reports whether an editor or a terminal would hide r, change it or act on it.
func hidden(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }

// reveal escapes the hidden characters that the library leaves, which are all inside double quotes.
func reveal(file string) string {
	var revealed strings.Builder
	for _, r := range file {
		if hidden(r) {
			fmt.Fprintf(&revealed, `\u%04x`, r)
		} else {
			revealed.WriteRune(r)
		}
	}
	return revealed.String()
}
