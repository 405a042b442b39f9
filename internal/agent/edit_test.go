package agent_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

func TestEditChangesOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, old, new, want string }{
		"LF":                   {"a\nb\nc\n", "a\nb", "a\nx\ny", "a\nx\ny\nc\n"},
		"CRLF":                 {"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"},
		"CRLF in the call":     {"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		"CRLF at the very end": {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"whole CRLF line gone": {"a\r\nb\r\nc\r\n", "b\n", "", "a\r\nc\r\n"},
		"mixed endings":        {"a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "a\nx\ny\nc\nd", "a\nx\r\ny\r\nc\nd\r\n"},
		"byte-order mark":      {"\uFEFFa\n", "a", "b", "\uFEFFb\n"},
		"Latin-1 elsewhere":    {"caf\xe9 = 1\n", "1", "2", "caf\xe9 = 2\n"},
		"shared UTF-8 bytes":   {"é\n", "é", "è", "è\n"},
		"no patterns":          {"a.*b\n", ".*", `$1\n`, "a$1\\nb\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, result := use(t, map[string]string{"file": c.file}, edit("file", c.old, c.new))
			require.False(t, result.Failed, result.Text)
			assert.Equal(t, c.want, r.get("file"))
		})
	}
}

func TestAMissedEditSaysWhy(t *testing.T) {
	t.Parallel()
	const file = "func greet() {\r\n\tsay(\"hello there\")\r\n\tsay(\"aaa\") // caf\xe9\r\n}\r\n"
	for name, c := range map[string]struct{ old, new, message string }{
		"empty":        {"", "x", "use write"},
		"no change":    {"greet", "greet", "are the same"},
		"ambiguous":    {"say", "x", "more than once, at lines 2, 3."},
		"overlapping":  {"aa", "x", "more than once, at lines 3, 3."},
		"line numbers": {"1\tfunc greet() {\n2\t\tsay", "x", "includes the line numbers"},
		"white space":  {"greet() {\n    say(", "x", "only in white space:\n1\tfunc greet() {\n2\t\tsay(\"hello there\")\n"},
		"made before":  {`say("helo")`, `say("hello there")`, "there already, at line 2"},
		"stale":        {"func hail() {\n\tsay(\"hello there\")", "x", "matches here:\n1\tfunc greet() {\n"},
		"not UTF-8":    {"caf\uFFFD", "x", "not UTF-8"},
		"nothing like": {"farewell", "x", "Read the file again"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, result := use(t, map[string]string{"file": file}, edit("file", c.old, c.new))
			assert.True(t, result.Failed)
			assert.Contains(t, result.Text, c.message)
			assert.Equal(t, file, r.get("file"))
		})
	}
}

// Whatever the edit, a CRLF file ends up as its LF twin does.
func TestEditIsTheSameInEitherLineEnding(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string { return randomText(random, 6, "a", "é", "\n", "\n") }
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	files, want := map[string]string{}, map[string]string{}
	var turns []modeltest.Turn
	for i := range 5 {
		var calls []model.Call
		for j := range 40 {
			name := fmt.Sprint(i, "-", j)
			head, tail, before, after := "\n"+text(), text(), text()+"#"+text(), text()
			if random.IntN(2) == 0 {
				after += "#" + text() + "!"
			}
			files[name], want[name] = crlf(head+before+tail), crlf(head+after+tail)
			calls = append(calls, edit(name, before, after))
		}
		turns = append(turns, turn(calls...))
	}
	r := play(t, append(turns, done)...)
	for name, content := range files {
		r.put(name, content)
	}
	r.finish()
	for name := range files {
		require.Equal(t, want[name], r.get(name), "from %q", files[name])
	}
}
