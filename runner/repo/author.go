package repo

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
)

// maxAuthor bounds a name or an address, in bytes.
const maxAuthor = 255

// Author is who makes the Runner's commits, and an agent's own. Each field has a default.
type Author struct{ Name, Email string }

func (a Author) orDefault() Author {
	return Author{
		Name:  cmp.Or(strings.TrimSpace(a.Name), "devboxes"),
		Email: cmp.Or(strings.TrimSpace(a.Email), "devboxes@users.noreply.devboxes.invalid"),
	}
}

func (a Author) validate() error {
	for _, s := range a.orDefault().settings() {
		if len(s.value) > maxAuthor || strings.ContainsAny(s.value, "<>") || strings.ContainsFunc(s.value, unicode.IsControl) {
			return fmt.Errorf("%.50q cannot name the author of a commit: use one line of up to %d bytes, without < or >", s.value, maxAuthor)
		}
	}
	return nil
}

func (a Author) settings() []setting {
	return []setting{{"user.name", a.Name}, {"user.email", a.Email}}
}

// config is the Author's section of a checkout's .git/config.
func (a Author) config() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	return fmt.Sprintf("[user]\n\tname = \"%s\"\n\temail = \"%s\"\n", escape(a.Name), escape(a.Email))
}
