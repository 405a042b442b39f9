package yamlfile

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Open returns a file's one YAML document, or false if it cannot be read or is past a limit.
func (r *Reader) Open(source []byte, format Format) (Field, bool) {
	if len(source) > format.MaxSize {
		r.Fail(1, "the file is larger than %d KiB; move long scripts into the repository", format.MaxSize>>10)
		return Field{}, false
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(source))
	if err != nil {
		r.Fail(1, "the file is not text (%v); save it as UTF-8", err)
		return Field{}, false
	}
	r.lines = strings.SplitAfter(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	if format.PlainSpaces && !r.plainSpaces() {
		return Field{}, false
	}

	documents, err := decode(r.lines)
	switch {
	case err != nil:
		r.syntaxError(err)
	case len(documents) == 0:
		r.Fail(1, "the file is empty; %s", format.IfEmpty)
	case len(documents) > 1:
		r.Fail(documents[1].Line, "a second YAML document starts here; keep one %s to a file", format.Name)
	case r.measure(documents[0], format, 1, &size{}):
		return Field{format.Name, documents[0].Line, documents[0]}, true
	}
	return Field{}, false
}

func (r *Reader) plainSpaces() bool {
	index := slices.IndexFunc(r.lines, func(line string) bool {
		return strings.Contains(line, "\u00a0") && !strings.HasPrefix(strings.TrimLeft(line, " \t"), "#")
	})
	if index >= 0 {
		r.Fail(index+1, `this line has a no-break space, which is no space to YAML or a shell; retype it or, if it is meant, write \u00a0 inside double quotes`)
	}
	return index < 0
}

// decode returns the documents that hold anything.
func decode(lines []string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines, "")))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; !isNull(root) {
			documents = append(documents, root)
		}
	}
}

var yamlPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxError reports the first line by which the error has appeared. The library's own number
// is often that of the enclosing block, or missing.
func (r *Reader) syntaxError(err error) {
	index := sort.Search(len(r.lines)-1, func(i int) bool {
		_, partial := decode(r.lines[:i+1])
		return partial != nil && partial.Error() == err.Error()
	})
	line, cause := r.lines[index], yamlPrefix.ReplaceAllString(err.Error(), "")

	fix := "check the indentation, and put quotes around text that holds punctuation"
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case strings.Contains(cause, "UTF-8"), strings.Contains(cause, "control characters"):
		fix = "save the file as plain UTF-8 text"
	case strings.Contains(indent, "\t"):
		fix = "indent with spaces, not tabs"
	case strings.Contains(line, "\u00a0"):
		fix = "retype the spaces on this line, as some are no-break spaces"
	case strings.HasPrefix(line, "```"):
		fix = "remove the Markdown fence"
	}
	r.Fail(index+1, "not valid YAML (%.200s); %s", cause, fix)
}

type size struct{ nodes, bytes int }

// measure walks the document with its aliases expanded, and stops at the first limit that it passes.
func (r *Reader) measure(node *yaml.Node, format Format, depth int, total *size) bool {
	value := resolve(node)
	total.nodes++
	total.bytes += len(value.Value)
	switch {
	case depth > maxDepth:
		r.Fail(node.Line, "this is nested more than %d levels deep", maxDepth)
		return false
	case total.nodes > format.MaxNodes || total.bytes > format.MaxSize:
		r.Fail(node.Line, "with its aliases expanded, the file holds more than %d keys and values or %d KiB of text",
			format.MaxNodes, format.MaxSize>>10)
		return false
	}
	for _, child := range value.Content {
		if !r.measure(child, format, depth+1, total) {
			return false
		}
	}
	return true
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
