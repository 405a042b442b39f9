package agent

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/devboxes/devboxes/internal/model"
)

// Saved transcripts go on calling these tools, so their names and arguments are a released format.
const (
	shellTool  = "shell"
	readTool   = "read"
	editTool   = "edit"
	writeTool  = "write"
	finishTool = "finish"
)

// schema is the part of JSON Schema that every provider understands.
type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Required    []string          `json:"required,omitempty"`
	Additional  *bool             `json:"additionalProperties,omitempty"`
}

// strict returns s as OpenAI's strict mode wants it: every property required, and no others allowed.
func (s schema) strict() schema {
	if s.Items != nil {
		s.Items = new(s.Items.strict())
	}
	if s.Type != "object" {
		return s
	}
	s.Required, s.Additional, s.Properties = slices.Sorted(maps.Keys(s.Properties)), new(false), maps.Clone(s.Properties)
	for name, property := range s.Properties {
		s.Properties[name] = property.strict()
	}
	return s
}

func text(description string) schema    { return schema{Type: "string", Description: description} }
func integer(description string) schema { return schema{Type: "integer", Description: description} }

func object(properties map[string]schema, required ...string) schema {
	return schema{Type: "object", Properties: properties, Required: required}
}

func tool(name, description string, input schema) model.Tool {
	encoded, _ := json.Marshal(input) // A schema holds nothing that JSON cannot.
	return model.Tool{Name: name, Description: description, Schema: encoded}
}

func tools(brief Brief) []model.Tool {
	path := text("Absolute, or relative to the work directory.")
	all := []model.Tool{
		tool(shellTool,
			"Run a command with sh, which may not be bash. Each call starts afresh in the work directory, so cd and "+
				"variables do not carry over. There is no terminal and no stdin. Returns stdout and stderr together; "+
				"long output loses its middle, so filter it, or save it under /tmp and search it. A process started "+
				"with & keeps running; send its output to a file.",
			object(map[string]schema{
				"command": text(""),
				"timeout": integer("Seconds until the command is killed. Default 300, at most 3600."),
			}, "command")),
		tool(readTool,
			"Read a text file, or look at a PNG, JPEG, GIF or WebP image. Each line comes after its number and a "+
				"tab, which are not part of the file. A long file comes in parts.",
			object(map[string]schema{
				"path":   path,
				"offset": integer("The first line to show, counting from 1."),
				"limit":  integer("How many lines to show. Default: as many as fit."),
			}, "path")),
		tool(editTool,
			"Replace one piece of text in a file. The file keeps its own line endings.",
			object(map[string]schema{
				"path": path,
				"old":  text("The exact text to replace, with its indentation and just enough around it to occur only once."),
				"new":  text("What to put in its place. Empty deletes it."),
			}, "path", "old", "new")),
		tool(writeTool,
			"Create a file and its directories, or replace a whole file. To change part of a file, use edit.",
			object(map[string]schema{"path": path, "content": text("")}, "path", "content")),
	}
	all = slices.DeleteFunc(all, func(t model.Tool) bool { return !slices.Contains(brief.sandboxTools(), t.Name) })
	for _, connected := range brief.Tools {
		all = append(all, connected.offer())
	}
	for _, name := range brief.Actions {
		all = append(all, tool(name, actionTools[name].description, actionTools[name].input))
	}
	return append(all, tool(finishTool,
		"End this step and report on it. Call it by itself, once you have seen the results of your checks.",
		finishSchema(brief)))
}
