package mcp

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxAnswerBytes is some 8,000 tokens, under the size at which clients cut an answer themselves.
const maxAnswerBytes = 24 << 10

// window returns the part of a text that starts at offset, and says how to get the next.
func window(text string, offset int) (string, error) {
	if offset > len(text) {
		return "", fmt.Errorf("offset %d is past the end, as the answer now has %d bytes; leave it out to start again", offset, len(text))
	}
	offset = runeStart(text, offset)
	rest := text[offset:]
	if len(rest) <= maxAnswerBytes {
		return rest, nil
	}
	end := runeStart(rest, maxAnswerBytes)
	if line := strings.LastIndexByte(rest[:end], '\n') + 1; line > end/2 {
		end = line
	}
	return fmt.Sprintf("%s\n[Cut at byte %d of %d. For the rest, call again with offset %[2]d.]", rest[:end], offset+end, len(text)), nil
}

// clip takes the middle out of a text that is longer than most.
func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	from, to := runeStart(text, most/2), runeStart(text, len(text)-most/2)
	return fmt.Sprintf("%s[… %d bytes cut …]%s", text[:from], to-from, text[to:])
}

func runeStart(text string, at int) int {
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
