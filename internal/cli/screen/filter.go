package screen

import (
	"strings"
	"unicode"
)

// Filter makes a stream of untrusted text safe for a terminal, however it is cut into pieces. It
// drops escape sequences, control characters other than newline and tab, and the marks that reorder
// text. A carriage return ends its line, so that nothing is overwritten. The zero value is ready.
type Filter struct {
	state       filterState
	afterReturn bool
}

type filterState int

const (
	inText     filterState = iota
	inEscape               // after ESC
	inSequence             // after ESC [, until a final byte
	inString               // after ESC ] and its like, until a terminator
)

const (
	esc = 0x1b
	bel = 0x07
	// The one-character forms of ESC [, ESC \ and the five that open a string.
	csi           = 0x9b
	terminator    = 0x9c
	stringOpeners = "\u0090\u0098\u009d\u009e\u009f"
)

// Clean filters the next piece.
func (f *Filter) Clean(piece string) string {
	var out strings.Builder
	for _, r := range piece {
		afterReturn := f.afterReturn
		f.afterReturn = r == '\r'
		if r == '\r' || r == '\n' {
			f.state = inText // an unfinished sequence hides the rest of its line at most
			if !afterReturn {
				out.WriteByte('\n')
			}
		} else if f.step(r) {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// step moves past r and reports whether it is text.
func (f *Filter) step(r rune) bool {
	switch {
	case r == esc:
		f.state = inEscape
	case r == csi, f.state == inEscape && r == '[':
		f.state = inSequence
	case strings.ContainsRune(stringOpeners, r), f.state == inEscape && strings.ContainsRune("]PX^_", r):
		f.state = inString
	case f.state == inText:
		return r == '\t' || !Unsafe(r)
	case f.state == inEscape && r > '/', f.state == inSequence && r >= '@', r == bel, r == terminator:
		f.state = inText
	}
	return false
}

// Unsafe reports whether a terminal would act on r rather than show it.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clean filters a whole text.
func Clean(text string) string { return new(Filter).Clean(text) }

// Line filters a text and puts it on one line.
func Line(text string) string { return strings.Join(strings.Fields(Clean(text)), " ") }
