package harness

import (
	"bytes"
	"encoding/json"

	"github.com/tidwall/gjson"
)

// maxLine holds the largest report twice over, as Claude Code prints it.
const maxLine = 4 << 20

// ending is all that is taken on a program's word: its report, which is checked like any model's,
// or why it has none.
type ending struct{ report, complaint string }

// output reads a program's JSON lines as they come. It skips any other line, and any over maxLine.
type output struct {
	ending
	read func(line gjson.Result, into *ending)

	line    []byte
	tooLong bool
}

func (o *output) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if o.tooLong = o.tooLong || len(o.line)+len(piece) > maxLine; !o.tooLong {
			o.line = append(o.line, piece...)
		}
		if piece[len(piece)-1] != '\n' {
			continue
		}
		if !o.tooLong && json.Valid(o.line) {
			o.read(gjson.ParseBytes(o.line), &o.ending)
		}
		o.line, o.tooLong = o.line[:0], false
	}
	return len(p), nil
}
