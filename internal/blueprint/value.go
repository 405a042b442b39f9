package blueprint

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// field is one key of a map, in lower case, with its value.
type field struct {
	key   string
	line  int
	value *yaml.Node
}

// fields returns a map's entries in order. A key with nothing after it is an empty map.
func (p *parser) fields(f field) []field {
	if isNull(f.value) {
		return nil
	}
	if f.value.Kind != yaml.MappingNode {
		p.wrongType(f, "a map of keys and values")
		return nil
	}
	var fields []field
	seen := map[string]int{}
	for pair := range slices.Chunk(f.value.Content, 2) {
		key, line := strings.ToLower(resolve(pair[0]).Value), pair[0].Line
		switch {
		case key == "<<":
			p.fail(line, "merge keys (<<) are not supported; write the keys out, or alias the whole value")
		case seen[key] != 0:
			p.fail(line, "duplicate key %s; it is already on line %d", quote(key), seen[key])
		default:
			seen[key] = line
			fields = append(fields, field{key, line, resolve(pair[1])})
		}
	}
	return fields
}

// unknown refuses a key. Those in later belong to the format, but not yet to this version.
func (p *parser) unknown(f field, known []string, later ...string) {
	if slices.Contains(later, f.key) {
		p.fail(f.line, "%s is not supported by this version of devboxes", quote(f.key))
		return
	}
	p.fail(f.line, "unknown key %s; %s", quote(f.key), advise(f.key, known))
}

func (p *parser) wrongType(f field, want string) {
	found := quote(f.value.Value)
	switch {
	case isNull(f.value):
		found = "empty"
	case f.value.Kind == yaml.MappingNode:
		found = "a map"
	case f.value.Kind == yaml.SequenceNode:
		found = "a list"
	}
	p.fail(f.line, "%s must be %s, but is %s", quote(f.key), want, found)
}

// text returns any scalar as it was written, so that `run: true` is a command.
func (p *parser) text(f field) string {
	node := f.value
	switch {
	case node.Kind != yaml.ScalarNode:
		p.wrongType(f, "text (in quotes, if it starts with a bracket or holds a colon)")
	case node.Style&yaml.TaggedStyle != 0 || p.startsWithBang(node):
		p.fail(f.line, "YAML drops the leading ! of %s; put the text in quotes", quote(f.key))
	case strings.ContainsRune(node.Value, 0):
		p.fail(f.line, "%s holds a NUL character; remove it", quote(f.key))
	case !isNull(node):
		return node.Value
	}
	return ""
}

// startsWithBang finds the bare tag that leaves no trace in a node, and would turn
// `run: ! grep secret` into its opposite.
func (p *parser) startsWithBang(node *yaml.Node) bool {
	if node.Line > len(p.lines) {
		return false
	}
	column := 0
	for _, r := range p.lines[node.Line-1] {
		if column++; column == node.Column {
			return r == '!'
		}
	}
	return false
}

// word returns a scalar in lower case. Anything else is empty, which no keyword or name is.
func word(f field) string { return strings.ToLower(strings.TrimSpace(f.value.Value)) }

func (p *parser) keyword(f field, choices ...string) string {
	if !slices.Contains(choices, word(f)) {
		last := len(choices) - 1
		p.wrongType(f, strings.TrimPrefix(strings.Join(choices[:last], ", ")+" or "+choices[last], " or "))
	}
	return word(f)
}

func (p *parser) boolean(f field) bool {
	switch word(f) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		p.wrongType(f, "true or false")
	}
	return false
}

// count returns a number in range even after a problem, so that no others follow from it.
func (p *parser) count(f field, most int) int {
	n, err := strconv.Atoi(word(f))
	if err != nil || n < 1 || n > most {
		p.wrongType(f, "a whole number from 1 to "+strconv.Itoa(most))
		return 1
	}
	return n
}

func (p *parser) timeout(f field) time.Duration {
	d, err := time.ParseDuration(strings.ReplaceAll(word(f), " ", ""))
	if err != nil || d < time.Second || d > maxTimeout {
		p.wrongType(f, "a time from 1s to "+strconv.Itoa(int(maxTimeout.Hours()))+"h, such as 90s, 15m or 1h30m")
	}
	return d
}

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

// name returns the name that a value holds, or "" if it holds none.
func (p *parser) name(f field) string {
	if word(f) == "" || isNull(f.value) {
		p.wrongType(f, "a name")
		return ""
	}
	p.checkName(f.line, word(f))
	return word(f)
}

func (p *parser) checkName(line int, name string) {
	if len(name) > maxName || !namePattern.MatchString(name) {
		p.fail(line, "%s is not a valid name; use up to %d of a-z, 0-9, - and _, starting with a letter or digit",
			quote(name), maxName)
	}
}
