package agent_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

func TestWhatToolsAnswer(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"abc":     "a\nb\nc",
		"windows": "\uFEFFa\r\nb\r\n",
		"empty":   "",
		"dir/bin": "\x7fELF\x00\x01",
		"utf16":   "\xff\xfea\x00",
		"latin1":  "caf\xe9\n",
		"wide":    strings.Repeat("é", 5000),
	}
	type answer struct {
		call model.Call
		text string
	}
	succeeding := []answer{
		{shell("echo out; echo err >&2; pwd"), "out\nerr\n/workspace"},
		{shell("cat; git var GIT_EDITOR"), "true"},
		{shell(`printf '\033[31mred\033[0m \033]0;unfinished\nnext'`), "red \nnext"},
		{shell(`printf 'a\0b\377'`), "a\uFFFDb\uFFFD"},
		{shell("sleep 600 & echo started"), "started"},
		{call("shell", args{"command": "echo a", "timeout": "60"}), "a"},
		{call("shell", args{"command": "echo a", "timeout": 1e30}), "a"},
		{call("shell", args{"command": "pwd", "cwd": "/tmp"}), "/workspace\n[Unknown arguments had no effect: cwd]"},
		{read("abc"), "1\ta\n2\tb\n3\tc\n"},
		{read("/workspace/dir/../windows"), "1\ta\n2\tb\n"},
		{call("read", args{"path": "abc", "offset": 2, "limit": 1}), "2\tb\n[Lines 2 to 2 of 3. Read on with offset 3.]"},
		{call("read", args{"path": "abc", "offset": "3", "limit": nil}), "3\tc\n"},
		{read("empty"), "[The file is empty]"},
		{read("latin1"), "1\tcaf\uFFFD\n"},
		{read("wide"), "1\t" + strings.Repeat("é", 998) + "… [cut: the line has 10000 bytes]\n"},
	}
	failing := []answer{
		{shell("echo no; exit 3"), "no\n[Exit status 3]"},
		{call("shell", args{"command": "sleep 600", "timeout": 1}), "its time limit of 1s"},
		{shell(" "), "the command is empty"},
		{shell("echo \x00"), "NUL"},
		{shell(": " + strings.Repeat("x", 130<<10)), "over 100 KiB"},
		{call("shell", args{"cmd": "ls"}), `"command" is missing`},
		{call("shell", args{"command": []string{"ls"}}), `"command" has the wrong type (array)`},
		{call("shell", args{"command": "ls", "timeout": "soon"}), "Not run"},
		{modeltest.Call("shell", `["ls"]`), "not a JSON object"},
		{call("bash", args{"command": "ls"}), `There is no tool "bash"`},
		{read("missing"), "Cannot read /workspace/missing: there is no such file"},
		{read("dir"), "is a directory"},
		{read("/dev/zero"), "not a regular file"},
		{read("a\x00b"), "Cannot read"},
		{read("dir/bin"), "binary file"},
		{read("utf16"), "UTF-16"},
		{call("read", args{"path": "abc", "offset": 4}), "ends at line 3"},
		{write("dir", "text"), "is a directory"},
		{write("abc/under", "text"), "not a directory"},
		{call("write", args{"path": "abc"}), `"content" is missing`},
		{call("edit", args{"path": "abc", "old": "a", "new": nil}), `"new" is missing`},
		{edit("missing", "a", "b"), "no such file"},
		{edit("dir/bin", "ELF", "elf"), "binary file"},
	}

	var turns []modeltest.Turn
	for _, a := range append(succeeding, failing...) {
		turns = append(turns, turn(a.call))
	}
	r := newRig(t, model.Chat, modeltest.Sequence(append(turns, done)...))
	for name, content := range files {
		r.put(name, content)
	}
	r.finish()

	for i, want := range succeeding {
		assert.Equal(t, want.text, r.results[i].Text, want.call.Input)
		assert.False(t, r.results[i].Failed, want.call.Input)
	}
	for i, want := range failing {
		got := r.results[len(succeeding)+i]
		assert.Contains(t, got.Text, want.text, "%.80s", want.call.Input)
		assert.True(t, got.Failed, "%.80s", want.call.Input)
	}
	assert.Equal(t, files["abc"], r.get("abc"), "no failed call changed it")
}

func TestAFloodOfOutputKeepsItsEnds(t *testing.T) {
	t.Parallel()
	_, result := use(t, nil, shell("echo first; yes é | head -c 99999999; echo last; exit 1"))
	assert.Regexp(t, `^first\n(é\n)+\[\.\.\. 999\d{5} bytes omitted \.\.\.\]\n(é\n)+last\n\[Exit status 1\]$`, result.Text)
	assert.Less(t, len(result.Text), 33<<10)
	assert.True(t, utf8.ValidString(result.Text))
}

func TestALongFileComesInParts(t *testing.T) {
	t.Parallel()
	r := play(t, turn(shell("seq 100000 > long; truncate -s 9M huge"), read("long"), read("huge")), done)
	r.finish()
	assert.Regexp(t, `(?s)^1\t1\n.*\n3421\t3421\n\[Lines 1 to 3421 of 100000. Read on with offset 3422.\]$`, r.results[1].Text)
	assert.Contains(t, r.results[2].Text, "8 MiB")
}

func TestWriteKeepsAFilesConventions(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ old, content, want string }{
		"LF":              {"a\n", "b\nc\n", "b\nc\n"},
		"CRLF":            {"a\r\n", "b\nc\r\n", "b\r\nc\r\n"},
		"one stray CRLF":  {"a\nb\r\nc\n", "b\n", "b\n"},
		"byte-order mark": {"\uFEFFa\r\n", "b\n", "\uFEFFb\r\n"},
		"mark given too":  {"\uFEFFa", "\uFEFFb", "\uFEFFb"},
		"emptied":         {"a\n", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, result := use(t, map[string]string{"file": c.old}, write("file", c.content))
			assert.Contains(t, result.Text, "Replaced")
			assert.Equal(t, c.want, r.get("file"))
		})
	}
}
