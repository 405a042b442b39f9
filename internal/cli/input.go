package cli

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxInputBytes bounds what is read from stdin or a file. Each operation has a lower limit of its own.
const maxInputBytes = 1 << 20

// readText reads UTF-8, or UTF-16 after a byte-order mark, and drops the mark.
func readText(what string, from io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxInputBytes+1))
	if err != nil {
		return "", fmt.Errorf("read %s: %w", what, err)
	}
	if len(data) > maxInputBytes {
		return "", fmt.Errorf("%s is larger than %d MiB", what, maxInputBytes>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return "", fmt.Errorf("%s is not text: save it as UTF-8", what)
	}
	return string(data), nil
}

// readSecret reads stdin less its final line ending, or on a terminal one line with no echo.
func (a *app) readSecret(what string) (string, error) {
	if file, ok := a.Stdin.(term.File); ok && term.IsTerminal(file.Fd()) {
		a.log.Printf("Paste %s (it stays hidden): ", what)
		line, err := term.ReadPassword(file.Fd())
		a.log.Printf("\n")
		return string(line), err
	}
	text, err := readText(what, a.Stdin)
	if line, ended := strings.CutSuffix(text, "\n"); ended {
		text = strings.TrimSuffix(line, "\r")
	}
	return text, err
}

// readKey is readSecret for a key or a token, around which space is never meant.
func (a *app) readKey(what string) (string, error) {
	key, err := a.readSecret(what)
	return strings.TrimSpace(key), err
}

// message returns an argument, or stdin for "-".
func (a *app) message(argument string) (string, error) {
	if argument == "-" {
		return readText("the text on stdin", a.Stdin)
	}
	return readText("the text", strings.NewReader(argument))
}
