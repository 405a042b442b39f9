package session

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/text/unicode/norm"
)

const (
	maxTitle = 72 // a commit's subject
	maxSlug  = 40
)

// titleOf returns the first line of a task that has a word, less a heading's marks, cut at a word.
func titleOf(task string) string {
	for line := range strings.Lines(task) {
		if !strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }) {
			continue
		}
		if heading := strings.TrimLeft(line, "#"); strings.HasPrefix(heading, " ") {
			line = heading
		}
		title := []rune(oneLine(line))
		if len(title) <= maxTitle {
			return string(title)
		}
		return cutAtWord(string(title[:maxTitle]), " ") + "…"
	}
	return "Task"
}

// oneLine makes text fit for a commit's subject or a row of a table.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(ansi.Strip(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

func branchFor(title string) string {
	// Decomposing first keeps the letter of "é" and drops only its accent.
	letters := strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Mn, r):
			return -1
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			return r
		}
		return ' '
	}, strings.ToLower(norm.NFKD.String(title)))
	slug := strings.Join(strings.Fields(letters), "-")
	if len(slug) > maxSlug {
		slug = cutAtWord(slug[:maxSlug+1], "-")
	}
	var unique [4]byte
	rand.Read(unique[:])
	return fmt.Sprintf("devboxes/%s-%x", cmp.Or(slug, "task"), unique)
}

// cutAtWord drops the last word, which was cut short. If that is most of the text, as a URL may
// be, it drops only the last character.
func cutAtWord(text, separator string) string {
	if i := strings.LastIndex(text, separator); i > len(text)/2 {
		return text[:i]
	}
	runes := []rune(text)
	return string(runes[:len(runes)-1])
}
