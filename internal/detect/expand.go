package detect

import (
	"regexp"
	"strings"
)

// maxExpansions is how deep defaults may nest, as in ${A:-${B:-b}}.
const maxExpansions = 4

// innermost matches $NAME, and a ${NAME:-word} that has no other inside it.
var innermost = regexp.MustCompile(`\$([A-Za-z_]\w*)|\$\{(\w+)(?:(:?[-?+])([^${}]*))?\}`)

// expand substitutes variables as Compose and Dockerfiles do, and names one that has no value.
func expand(text string, values map[string]string) (expanded, missing string) {
	const dollar = "\uFDD0" // a noncharacter, which stands for a $ that is just text
	text = strings.ReplaceAll(text, "$$", dollar)
	for range maxExpansions {
		room := maxTextBytes
		text = innermost.ReplaceAllStringFunc(text, func(match string) string {
			parts := innermost.FindStringSubmatch(match)
			name, operator, word := parts[1]+parts[2], parts[3], parts[4]
			value, set := values[name]
			set = set && (value != "" || !strings.HasPrefix(operator, ":"))
			switch operator = strings.TrimPrefix(operator, ":"); {
			case operator == "-" && !set, operator == "+" && set:
				return word
			case operator == "+":
				return ""
			}
			if room -= len(value); !set || room < 0 {
				missing = name
				return ""
			}
			return strings.ReplaceAll(value, "$", dollar)
		})
	}
	return strings.ReplaceAll(text, dollar, "$"), missing
}

var assignment = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.]+)[ \t]*=[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(.*?))(?:[ \t]+#.*)?[ \t]*$`)

// assignments reads lines of NAME=value, as in a .env file.
func assignments(text string) map[string]string {
	values := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		values[match[1]] = match[2] + match[3] + match[4]
	}
	return values
}
