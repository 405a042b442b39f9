package hosts_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/hosts"
)

func parse(t *testing.T, s string) hosts.Pattern {
	t.Helper()
	p, err := hosts.Parse(s)
	require.NoError(t, err, s)
	return p
}

func TestEverySpellingGivesOnePattern(t *testing.T) {
	for want, spellings := range map[string][]string{
		"example.com":           {"Example.COM.", " example.com\r\n", "\ufeff'example.com'", "example.com/a:1?b=http://c"},
		"example.com:443":       {"https://example.com", "HTTPS://user:p@ss@Example.com./a?b#c", "example.com.:0443"},
		"example.com:80":        {"http://example.com/"},
		"db.example.com:5432":   {"postgres://app:password@db.example.com:5432/app"},
		"*.example.com:8443":    {"https://*.Example.com.:8443/"},
		"xn--bcher-kva.example": {"Bücher.example", "bücher。example", "XN--BCHER-KVA.example"},
		"r3---sn_a.example.com": nil,
		"artifacts":             nil,
	} {
		for _, spelling := range spellings {
			assert.Equal(t, parse(t, want), parse(t, spelling), spelling)
		}
		assert.Equal(t, want, parse(t, want).String())
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for cause, inputs := range map[string][]string{
		"empty":           {"", " \n"},
		"longer than":     {strings.Repeat("a", 3000)},
		"anyone's server": {"*", "*:443", "*.com", "https://*.COM./"},
		"first label":     {"a.*.example.com", "*example.com", "*.*.example.com", ".example.com"},
		"IP address":      {"10.0.0.1", "10.0.0.1:80", "10.0.0.0/8", "::1", "[::1]:80", "http://[fd00::1]/", "2130706433", "0x7f.0x1", "*.0.1"},
		"sandbox's own":   {"localhost", "http://LocalHost.:3000", "*.localhost"},
		"1 to 65535":      {"a.test:", "a.test:0", "a.test:65536", "a.test:https", "a.test:-1", "https://hunter2@a.test:x"},
		"imply a port":    {"ssh://a.test"},
		"not a valid":     {"a.test b.test", "a.test,b.test", "a..test", "a\x1b.test", "\xff.test", "https://", strings.Repeat("a", 64) + ".test", strings.Repeat("a.", 130) + "test"},
	} {
		for _, input := range inputs {
			_, err := hosts.Parse(input)
			if assert.ErrorContains(t, err, cause, input) {
				assert.NotContains(t, err.Error(), "hunter2")
			}
		}
	}
}

func TestMatches(t *testing.T) {
	wide, exact := parse(t, "*.example.com"), parse(t, "example.com:5432")
	for name, want := range map[string]bool{
		"a.example.com": true, "A.b.Example.com.": true,
		"example.com": false, ".example.com": false, "badexample.com": false, "a.example.com.test": false, "a.test/.example.com": false,
	} {
		assert.Equal(t, want, wide.Matches(name, 443), name)
		assert.Equal(t, want, wide.Matches(name, 80), name)
		assert.False(t, wide.Matches(name, 22), name)
	}
	assert.True(t, exact.Matches("example.com", 5432))
	assert.False(t, exact.Matches("example.com", 443))
	assert.False(t, exact.Matches("a.example.com", 5432))
	assert.False(t, hosts.Pattern{}.Matches("", 443))

	assert.Equal(t, "example.com", wide.Host())
	assert.True(t, wide.Wildcard())
	assert.False(t, exact.Wildcard())
	assert.True(t, parse(t, "*.a.localhost:1").IsLocal())
	assert.False(t, parse(t, "localhost.example.com").IsLocal())
}

func FuzzStringReadsBack(f *testing.F) {
	for _, seed := range []string{"https://a@B.test:1/c", "*.bücher.example.", "xn--.a", "ß.test", "ａ．ｂ"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if p, err := hosts.Parse(s); err == nil {
			assert.Equal(t, p, parse(t, p.String()))
		}
	})
}
