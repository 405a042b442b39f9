package agent

import (
	"strings"
	"unicode"
)

const byteOrderMark = "\uFEFF"

// validText returns text that JSON, protobuf and Postgres all carry unchanged.
func validText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// clean makes text fit to leave the sandbox. It must come before any cut, which could split a secret.
func (l *loop) clean(text string) string { return validText(l.Mask(text)) }

// clip keeps the two ends of a text that is longer than limit bytes.
func clip(text string, limit int) string {
	output := NewOutput(limit)
	_, _ = output.Write([]byte(text))
	return output.String()
}

// shorten keeps the start of a text that is longer than limit bytes.
func shorten(text string, limit int) string {
	const ellipsis = "…"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// oneLine shortens a text to a single line with no control characters.
func oneLine(text string, limit int) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return shorten(strings.Join(words, " "), limit)
}

// remark returns the text of a finding or an answer, which is cut by characters as forges count them.
func (l *loop) remark(text string) string {
	characters := []rune(l.prompt(text))
	if len(characters) > maxRemark {
		characters = append(characters[:maxRemark-1], '…')
	}
	return string(characters)
}

// keyword returns a word as it is compared.
func keyword(word string) string { return strings.ToLower(strings.TrimSpace(word)) }

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func toCRLF(text string) string { return strings.ReplaceAll(toLF(text), "\n", "\r\n") }

// mostlyCRLF reports whether most of a text's lines end in CRLF.
func mostlyCRLF(text string) bool { return 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") }
