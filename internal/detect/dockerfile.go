package detect

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A base is the image that a build starts from.
type base struct {
	image string
	// extended means that the build installs more on top.
	extended bool
}

// dockerfile returns the base of a Dockerfile's target stage, or of its last.
func (s *survey) dockerfile(file, target string, args map[string]string) base {
	values, stages := map[string]string{}, map[string]*base{}
	var last *base
	for line := range strings.Lines(strings.ReplaceAll(s.script(file), "\\\n", " ")) {
		words := slices.DeleteFunc(strings.Fields(line), func(word string) bool { return strings.HasPrefix(word, "--") })
		if len(words) < 2 {
			continue
		}
		switch instruction := strings.ToUpper(words[0]); {
		case instruction == "ARG" && last == nil:
			maps.Copy(values, assignments(strings.Join(words[1:], "\n")))
		case instruction == "FROM":
			if last == nil {
				maps.Copy(values, args)
			}
			image, _ := expand(words[1], values)
			last = new(*cmp.Or(stages[strings.ToLower(image)], &base{image: image}))
			if len(words) > 3 {
				stages[strings.ToLower(words[3])] = last
			}
		case last != nil && slices.Contains([]string{"RUN", "COPY", "ADD"}, instruction):
			last.extended = true
		}
	}
	return *cmp.Or(stages[strings.ToLower(target)], last, &base{})
}
