package agent

import (
	"context"
	"strconv"
	"strings"

	"github.com/devboxes/devboxes/internal/model"
)

// maxMatches is how many places of an ambiguous edit are named.
const maxMatches = 10

type editArgs struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// edit matches without regard to line endings, which the model cannot see, and leaves every byte
// outside the change as it was.
func (l *loop) edit(ctx context.Context, args editArgs) (model.Result, error) {
	before, after := toLF(args.Old), toLF(args.New)
	switch before {
	case "":
		return failure(`Not edited: "old" is empty. To create a file, use write.`), nil
	case after:
		return failure(`Not edited: "old" and "new" are the same.`), nil
	}
	content, err := l.readFile(ctx, args.Path)
	if err != nil {
		return l.fileFailure(ctx, "edit", args.Path, err)
	}
	if reason := notText(content); reason != "" {
		return failure("Cannot edit %s: %s.", args.Path, reason), nil
	}

	text := toLF(content)
	matches := find(text, before)
	if len(matches) == 0 {
		return failure(`Not edited: "old" is not in %s. %s`, args.Path, explainMiss(l.visible(content), before, after)), nil
	}
	if len(matches) > 1 {
		return failure(`Not edited: "old" is in %s more than once, at lines %s. Include more of the text around it.`,
			args.Path, lineList(text, matches)), nil
	}
	if err := l.Sandbox.WriteFile(ctx, l.absolute(args.Path), []byte(splice(content, matches[0], before, after))); err != nil {
		return l.fileFailure(ctx, "write", args.Path, err)
	}
	return success("Edited %s at line %d.", args.Path, lineAt(text, matches[0])), nil
}

// find returns where part occurs in text, overlaps included, up to one more than maxMatches.
func find(text, part string) (offsets []int) {
	for from := 0; len(offsets) <= maxMatches; {
		i := strings.Index(text[from:], part)
		if i < 0 {
			break
		}
		offsets = append(offsets, from+i)
		from += i + 1
	}
	return offsets
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

func lineList(text string, offsets []int) string {
	lines := make([]string, len(offsets))
	for i, offset := range offsets {
		lines[i] = strconv.Itoa(lineAt(text, offset))
	}
	if len(lines) > maxMatches {
		lines[maxMatches] = "and more"
	}
	return strings.Join(lines, ", ")
}

// splice replaces before, which is at that offset of toLF(content), with after.
func splice(content string, offset int, before, after string) string {
	// What the two share at either end stays as it is, even in a file of mixed line endings.
	for before != "" && after != "" && before[0] == after[0] {
		before, after, offset = before[1:], after[1:], offset+1
	}
	for before != "" && after != "" && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	start := advance(content, 0, offset)
	end := advance(content, start, len(before))

	// New lines end as the line that they go into does, or at the end of the file as most do.
	crlf := mostlyCRLF(content)
	if line, _, ended := strings.Cut(content[start:], "\n"); ended {
		crlf = strings.HasSuffix(line, "\r")
	}
	if crlf {
		after = toCRLF(after)
	}
	return content[:start] + after + content[end:]
}

// advance moves n bytes on from an offset, counting CRLF as one.
func advance(content string, offset, n int) int {
	for range n {
		if strings.HasPrefix(content[offset:], "\r\n") {
			offset++
		}
		offset++
	}
	return offset
}
