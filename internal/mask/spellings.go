package mask

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf16"
)

var (
	// Every key has the same first and last lines, and so does code that reads keys.
	pemArmor = regexp.MustCompile(`^-----(BEGIN|END) [A-Z0-9 ]+-----$`)
	percent  = regexp.MustCompile(`%[0-9A-F]{2}`)
	nonASCII = regexp.MustCompile(`[^\x00-\x7f]`)

	keepSubDelimiters = strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")
	keepHTML          = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
)

// plainSpellings may repeat itself; the automaton stores each once.
func plainSpellings(secret string) []string {
	unix := strings.ReplaceAll(secret, "\r\n", "\n")
	spellings := []string{secret, unix, strings.ReplaceAll(unix, "\n", "\r\n")} // as a terminal prints it
	for _, mark := range "+- " {                                                // as a diff shows it
		spellings = append(spellings, strings.ReplaceAll(unix, "\n", "\n"+string(mark)))
	}
	spellings = append(spellings, urlSpellings(secret)...)
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); longEnough(line) && !pemArmor.MatchString(line) {
			spellings = append(spellings, line)
		}
	}
	return append(spellings, jsonSpellings(secret)...)
}

// urlSpellings covers what the usual libraries choose to leave unescaped.
func urlSpellings(secret string) []string {
	query := url.QueryEscape(secret)
	strict := strings.ReplaceAll(query, "+", "%20")
	return []string{
		query,
		strict,
		url.PathEscape(secret),
		url.User(secret).String(),
		keepSubDelimiters.Replace(strict),      // JavaScript
		strings.ReplaceAll(strict, "%2F", "/"), // Python
		percent.ReplaceAllStringFunc(query, strings.ToLower),
		percent.ReplaceAllStringFunc(strict, strings.ToLower),
	}
}

func jsonSpellings(secret string) []string {
	quoted, _ := json.Marshal(secret) // a string always marshals
	escaped := string(quoted[1 : len(quoted)-1])
	minimal := keepHTML.Replace(escaped)
	ascii := nonASCII.ReplaceAllStringFunc(minimal, func(char string) string { // Python
		var units []byte
		for _, unit := range utf16.Encode([]rune(char)) {
			units = fmt.Appendf(units, `\u%04x`, unit)
		}
		return string(units)
	})
	return []string{escaped, minimal, ascii, strings.ReplaceAll(ascii, "/", `\/`)} // the last is PHP's
}

func wrappedSpellings(secret string) []string {
	lower := hex.EncodeToString([]byte(secret))
	spellings := []string{lower, strings.ToUpper(lower)}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		// Inside other data, a secret starts at any of three places in a group of bytes, and the
		// characters at its edges depend on its neighbours.
		for before := range 3 {
			padded := encoding.EncodeToString(append(make([]byte, before), secret...))
			start, end := (before*8+5)/6, (before+len(secret))*8/6
			spellings = append(spellings, padded[start:end], strings.TrimRight(padded[start:], "="), padded[start:])
		}
	}
	return spellings
}
