package people

import (
	"crypto/sha256"
	"net/mail"
	"regexp"
	"strings"
	"unicode"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
)

const (
	maxEmailBytes = 254
	maxNameRunes  = 100
)

// plainEmail is ASCII alone, since lowering the case of other letters can turn one address into another.
var plainEmail = regexp.MustCompile(`^[A-Za-z0-9.!#$%&'*+/=?^_{|}~-]+@[A-Za-z0-9.-]+$`)

// typedEmail reads an address as people paste it, with or without a name.
func typedEmail(text string) (string, error) {
	if address, err := mail.ParseAddress(strings.TrimPrefix(strings.Trim(text, "\ufeff \t\r\n"), "mailto:")); err == nil {
		if email, ok := exactEmail(address.Address); ok {
			return email, nil
		}
	}
	return "", refuse.Invalid("give one e-mail address in ASCII, such as name@example.com")
}

// exactEmail reads an address that a provider asserts, which must be nothing else.
func exactEmail(text string) (string, bool) {
	return strings.ToLower(text), len(text) <= maxEmailBytes && plainEmail.MatchString(text)
}

func mailbox(email string) string {
	name, _, _ := strings.Cut(email, "@")
	return name
}

// oneLine makes a stranger's text fit to store and show.
func oneLine(text string, most int) string {
	gap := func(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	runes := []rune(strings.Join(strings.FieldsFunc(text, gap), " "))
	return string(runes[:min(len(runes), most)])
}

// digest is what is stored of a random secret.
func digest(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
