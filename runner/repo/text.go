package repo

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxListed  = 10   // names in one message
	maxMessage = 1000 // characters of another program's text in one message
)

var errTooLarge = errors.New("too much output")

// prefix keeps the first limit bytes written to it and drops the rest.
type prefix struct {
	limit    int
	overflow func() // if set, called when a write is cut
	kept     []byte
	cut      bool
}

func (p *prefix) Write(data []byte) (int, error) {
	room := min(len(data), p.limit-len(p.kept))
	p.kept = append(p.kept, data[:room]...)
	if room < len(data) {
		p.cut = true
		if p.overflow != nil {
			p.overflow()
		}
	}
	return len(data), nil
}

func unprintable(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }

// show returns a path as valid, harmless text: itself, or quoted if it needs escapes.
func show(path string) string {
	if strings.ContainsFunc(path, unprintable) {
		return strconv.Quote(path)
	}
	return path
}

func showAll(paths []string) (shown []string) {
	for _, path := range paths {
		shown = append(shown, show(path))
	}
	return shown
}

// list names the first few of many for a message.
func list(names []string) string {
	shown := make([]string, 0, maxListed)
	for _, name := range names[:min(len(names), maxListed)] {
		shown = append(shown, show(name))
	}
	if rest := len(names) - len(shown); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), rest)
	}
	return strings.Join(shown, ", ")
}

// oneLine makes another program's output fit in an error.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || unprintable(r) })
	return fmt.Sprintf("%.*s", maxMessage, strings.Join(words, " "))
}

// splitNUL splits the output of git's -z option.
func splitNUL(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

// joinNUL is the input for git's -z option.
func joinNUL(records []string) string {
	if len(records) == 0 {
		return ""
	}
	return strings.Join(records, "\x00") + "\x00"
}
