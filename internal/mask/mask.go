// Package mask hides secrets in text and streams, as written and in common encodings. It guards
// against accidents: a program that holds a secret can always print it in some other way.
package mask

import (
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

const (
	// MinLength is the fewest characters of a value that is masked. Shorter ones turn up in
	// ordinary text, where masking them would both garble it and give them away.
	MinLength = 8
	// Replacement stands for each stretch of secrets that touch or overlap.
	Replacement = "***"
)

// Masker hides a fixed set of secrets. It is safe for concurrent use. A nil Masker hides nothing.
type Masker struct {
	// plain has the spellings that come unbroken, and wrapped those that tools fold into lines.
	plain, wrapped *automaton
	sieve          *sieve
}

// New returns a Masker for secrets, less any white space around them.
func New(secrets ...string) *Masker {
	var plain, wrapped []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); longEnough(secret) {
			plain = append(plain, plainSpellings(secret)...)
			wrapped = append(wrapped, wrappedSpellings(secret)...)
		}
	}
	if len(plain) == 0 {
		return &Masker{}
	}
	return &Masker{newAutomaton(plain), newAutomaton(wrapped), newSieve(plain, wrapped)}
}

func longEnough(s string) bool { return utf8.RuneCountInString(s) >= MinLength }

func (m *Masker) empty() bool { return m == nil || m.plain == nil }

// String returns s with its secrets replaced.
func (m *Masker) String(s string) string {
	if m.empty() {
		return s
	}
	var out strings.Builder
	w := m.Writer(&out)
	_, _ = io.WriteString(w, s) // a Builder never fails
	_ = w.Close()
	return out.String()
}

// Writer returns a writer that passes to w what String would, however its input is split. It holds
// back only bytes that could still begin a secret. Close releases those, and does not close w.
// The writer is not safe for concurrent use.
func (m *Masker) Writer(w io.Writer) io.WriteCloser {
	if m.empty() {
		return passThrough{w}
	}
	return &writer{out: w, scanner: m.scanner()}
}

// Contains reports whether String would mask anything in r. It stops reading at the first secret.
func (m *Masker) Contains(r io.Reader) (bool, error) {
	if m.empty() {
		return false, nil
	}
	s, chunk := m.scanner(), make([]byte, chunkSize)
	for {
		n, err := r.Read(chunk)
		s.scan(chunk[:n])
		switch {
		case len(s.found) > 0:
			return true, nil
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		}
	}
}
