package yamlfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Field is a value, with the key and the line that messages know it by.
type Field struct {
	Key   string
	Line  int
	Value *yaml.Node
}

// IsNull reports whether the key has nothing after it, or YAML's word for that.
func (f Field) IsNull() bool { return isNull(f.Value) }

// Items returns a list's values, each with its own line and the given key.
func (f Field) Items(key string) []Field {
	items := make([]Field, len(f.Value.Content))
	for i, node := range f.Value.Content {
		items[i] = Field{key, node.Line, resolve(node)}
	}
	return items
}

// Fields returns a map's entries in order, with their keys in lower case. A key with nothing after
// it is an empty map.
func (r *Reader) Fields(f Field) []Field { return r.entries(f, strings.ToLower) }

// ExactFields is [Reader.Fields] for keys whose letter case matters.
func (r *Reader) ExactFields(f Field) []Field {
	return r.entries(f, func(key string) string { return key })
}

func (r *Reader) entries(f Field, spell func(string) string) []Field {
	if isNull(f.Value) {
		return nil
	}
	if f.Value.Kind != yaml.MappingNode {
		r.WrongType(f, "a map of keys and values")
		return nil
	}
	var fields []Field
	seen := map[string]int{}
	for pair := range slices.Chunk(f.Value.Content, 2) {
		key, line := spell(resolve(pair[0]).Value), pair[0].Line
		switch {
		case key == "<<":
			r.Fail(line, "merge keys (<<) are not supported; write the keys out, or alias the whole value")
		case seen[key] != 0:
			r.Fail(line, "duplicate key %s; it is already on line %d", Quote(key), seen[key])
		default:
			seen[key] = line
			fields = append(fields, Field{key, line, resolve(pair[1])})
		}
	}
	return fields
}

// Unknown refuses a key.
func (r *Reader) Unknown(f Field, known []string) {
	r.Fail(f.Line, "unknown key %s; %s", Quote(f.Key), Advise(f.Key, known))
}

// WrongType refuses a value, and says what was wanted.
func (r *Reader) WrongType(f Field, want string) {
	found := Quote(f.Value.Value)
	switch {
	case isNull(f.Value):
		found = "empty"
	case f.Value.Kind == yaml.MappingNode:
		found = "a map"
	case f.Value.Kind == yaml.SequenceNode:
		found = "a list"
	}
	r.Fail(f.Line, "%s must be %s, but is %s", Quote(f.Key), want, found)
}

// Text returns any scalar as it was written, so that `run: true` is a command.
func (r *Reader) Text(f Field) string {
	node := f.Value
	switch {
	case node.Kind != yaml.ScalarNode:
		r.WrongType(f, "text (in quotes, if it starts with a bracket or holds a colon)")
	case node.Style&yaml.TaggedStyle != 0 || r.startsWithBang(node):
		r.Fail(f.Line, "YAML drops the leading ! of %s; put the text in quotes", Quote(f.Key))
	case strings.ContainsRune(node.Value, 0):
		r.Fail(f.Line, "%s holds a NUL character; remove it", Quote(f.Key))
	case !isNull(node):
		return node.Value
	}
	return ""
}

// startsWithBang finds the bare tag that leaves no trace in a node, and would turn
// `run: ! grep secret` into its opposite.
func (r *Reader) startsWithBang(node *yaml.Node) bool {
	if node.Line > len(r.lines) {
		return false
	}
	column := 0
	for _, c := range r.lines[node.Line-1] {
		if column++; column == node.Column {
			return c == '!'
		}
	}
	return false
}
