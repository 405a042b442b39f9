package blueprint

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devboxes/devboxes/internal/yamlfile"
)

// word returns a scalar in lower case. Anything else is empty, which no keyword or name is.
func word(f field) string { return strings.ToLower(strings.TrimSpace(f.Value.Value)) }

func (p *parser) keyword(f field, choices ...string) string {
	if !slices.Contains(choices, word(f)) {
		last := len(choices) - 1
		p.WrongType(f, strings.TrimPrefix(strings.Join(choices[:last], ", ")+" or "+choices[last], " or "))
	}
	return word(f)
}

func (p *parser) boolean(f field) bool {
	switch word(f) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		p.WrongType(f, "true or false")
	}
	return false
}

// count returns a number in range even after a problem, so that no others follow from it.
func (p *parser) count(f field, most int) int {
	n, err := strconv.Atoi(word(f))
	if err != nil || n < 1 || n > most {
		p.WrongType(f, "a whole number from 1 to "+strconv.Itoa(most))
		return 1
	}
	return n
}

func (p *parser) timeout(f field) time.Duration {
	d, err := time.ParseDuration(strings.ReplaceAll(word(f), " ", ""))
	if err != nil || d < time.Second || d > maxTimeout {
		p.WrongType(f, "a time from 1s to "+strconv.Itoa(int(maxTimeout.Hours()))+"h, such as 90s, 15m or 1h30m")
	}
	return d
}

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)

// name returns the name that a value holds, or "" if it holds none.
func (p *parser) name(f field) string {
	if word(f) == "" || f.IsNull() {
		p.WrongType(f, "a name")
		return ""
	}
	p.checkName(f.Line, word(f))
	return word(f)
}

func (p *parser) checkName(line int, name string) {
	if len(name) > maxName || !namePattern.MatchString(name) {
		p.Fail(line, "%s is not a valid name; use up to %d of a-z, 0-9, - and _, starting with a letter or digit",
			yamlfile.Quote(name), maxName)
	}
}
