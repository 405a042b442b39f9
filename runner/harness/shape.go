package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/agent"
)

// A shape copies one value of a request, or refuses it. The provider gets the copy and never the
// original, so there is nothing that it could read differently from what was checked.
type shape func(c *copier, value gjson.Result) error

// copier holds the request that will be sent.
type copier struct {
	bytes.Buffer
	model string
	mask  func(string) string
	// weight is the bytes of text that the model will read.
	weight int
}

// misfit is a refusal, with the path of the value at fault.
type misfit struct {
	path string
	why  error
}

func (m *misfit) Error() string { return m.path + " " + m.why.Error() }

func under(name string, err error) error {
	if inner, ok := errors.AsType[*misfit](err); ok {
		return &misfit{path: name + "." + inner.path, why: inner.why}
	}
	return &misfit{path: name, why: err}
}

var (
	errNotAllowed = errors.New("is not allowed")
	errTwice      = errors.New("is there twice")
	// plainName leaves out every spelling that a lenient parser could take for another field's.
	plainName = regexp.MustCompile(`^[a-z][a-z0-9]*(_[a-z0-9]+)*$`)
)

// maxFields is far above the size of any object that has a shape.
const maxFields = 64

type fields map[string]shape

// object allows only the fields named.
func object(known fields) shape { return record(known, nil) }

// echoed is an object that the provider wrote and the program sends back. It may have gained fields
// since the program was pinned, and they must return with it.
func echoed(known fields) shape { return record(known, anything) }

func record(known fields, other shape) shape {
	return func(c *copier, value gjson.Result) error {
		if !value.IsObject() {
			return errors.New("must be an object")
		}
		var seen []string
		c.WriteByte('{')
		for key, field := range value.ForEach {
			name, next := key.Str, known[key.Str]
			if next == nil && plainName.MatchString(name) && c.mask(name) == name {
				next = other
			}
			switch {
			case next == nil, len(seen) == maxFields:
				return under(fmt.Sprintf("%.64q", c.mask(name)), errNotAllowed)
			case slices.Contains(seen, name):
				return under(name, errTwice)
			case len(seen) > 0:
				c.WriteByte(',')
			}
			seen = append(seen, name)
			c.WriteString(`"` + name + `":`)
			if err := next(c, field); err != nil {
				return under(name, err)
			}
		}
		return c.WriteByte('}')
	}
}

// byType picks an object's shape by its type, which is "" if it has none.
func byType(kinds map[string]shape) shape {
	return func(c *copier, value gjson.Result) error {
		kind := value.Get("type")
		if next := kinds[kind.Str]; next != nil && (kind.Type == gjson.String || !kind.Exists()) {
			return next(c, value)
		}
		return fmt.Errorf("of type %.64q %w", c.mask(kind.String()), errNotAllowed)
	}
}

func list(element shape) shape {
	return func(c *copier, value gjson.Result) error {
		if !value.IsArray() {
			return errors.New("must be an array")
		}
		n := 0
		c.WriteByte('[')
		for _, item := range value.ForEach {
			if n > 0 {
				c.WriteByte(',')
			}
			if err := element(c, item); err != nil {
				return under(strconv.Itoa(n), err)
			}
			n++
		}
		return c.WriteByte(']')
	}
}

// textOr allows a string or null in place of a shape.
func textOr(other shape) shape {
	return func(c *copier, value gjson.Result) error {
		if value.Type == gjson.String || value.Type == gjson.Null {
			return anything(c, value)
		}
		return other(c, value)
	}
}

// only allows the values that are written so in JSON.
func only(literals ...string) shape {
	return func(c *copier, value gjson.Result) error {
		if !slices.Contains(literals, value.Raw) {
			return fmt.Errorf("must be %s", strings.Join(literals, " or "))
		}
		c.WriteString(value.Raw)
		return nil
	}
}

// anything is data that a provider does not act on. Every string in it is masked, and all else
// stays as it is, so a conversation's prefix is the same bytes each time.
func anything(c *copier, value gjson.Result) error {
	start := c.Len()
	for rest := value.Raw; rest != ""; {
		quote := strings.IndexByte(rest, '"')
		if quote < 0 {
			c.WriteString(rest)
			break
		}
		c.WriteString(rest[:quote])
		text := gjson.Parse(rest[quote:])
		if masked := c.mask(text.Str); masked == text.Str {
			c.WriteString(text.Raw)
		} else {
			c.Write(quoted(masked))
		}
		rest = rest[quote+len(text.Raw):]
	}
	c.weight += c.Len() - start
	return nil
}

// sealed is a string that masking would spoil: signed, encrypted, or a document in base64. The model
// may read all of it.
func sealed(c *copier, value gjson.Result) error {
	c.weight += len(value.Raw)
	return verbatim(c, value)
}

// picture is an image in base64. Providers scale it down, so its size does not set its price.
func picture(c *copier, value gjson.Result) error {
	c.weight += agent.Attachment
	return verbatim(c, value)
}

// document is a PDF in base64, whose pages are read both as text and as images.
func document(c *copier, value gjson.Result) error {
	c.weight += agent.Attachment
	return sealed(c, value)
}

func verbatim(c *copier, value gjson.Result) error {
	if value.Type != gjson.String && value.Type != gjson.Null {
		return errors.New("must be a string")
	}
	c.WriteString(value.Raw)
	return nil
}

// count is a whole number above 0, written plainly.
func count(c *copier, value gjson.Result) error {
	if n, err := strconv.ParseInt(value.Raw, 10, 32); err != nil || n < 1 {
		return errors.New("must be a whole number above 0")
	}
	c.WriteString(value.Raw)
	return nil
}

// stepModel is the one model whose price the budget knows.
func stepModel(c *copier, value gjson.Result) error {
	switch {
	case value.Str != c.model:
		return fmt.Errorf("must be the step's, %s", c.model)
	case strings.Contains(strings.ToLower(c.model), ":online"):
		return errors.New("cannot be an :online one, which searches the web")
	}
	c.Write(quoted(c.model))
	return nil
}

func quoted(text string) []byte {
	encoded, _ := json.Marshal(text) // Any string can be.
	return encoded
}
