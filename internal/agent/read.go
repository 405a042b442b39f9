package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/devboxes/devboxes/internal/model"
)

// maxLine keeps a minified file from filling a result with one line.
const maxLine = 2000

type readArgs struct {
	Path   string      `json:"path"`
	Offset json.Number `json:"offset"`
	Limit  json.Number `json:"limit"`
}

func (l *loop) read(ctx context.Context, args readArgs) (model.Result, error) {
	content, err := l.readFile(ctx, args.Path)
	if err != nil {
		return l.fileFailure(ctx, "read", args.Path, err)
	}
	if result, ok := l.readImage(args.Path, content); ok {
		return result, nil
	}
	if reason := notText(content); reason != "" {
		return failure("Cannot read %s: %s.", args.Path, reason), nil
	}
	return page(l.visible(content), max(1, number(args.Offset)), number(args.Limit), l.window.result()), nil
}

// visible returns a file as the model sees it. A secret may span lines, so the whole file is masked.
func (l *loop) visible(content string) string {
	return toLF(strings.TrimPrefix(l.clean(content), byteOrderMark))
}

// page numbers up to limit lines (0 for any number) from first on, within size bytes.
func page(text string, first, limit, size int) model.Result {
	var shown strings.Builder
	total, next := 0, first
	for line := range strings.Lines(text) {
		if total++; total != next || limit > 0 && next-first >= limit {
			continue
		}
		line = strings.TrimSuffix(line, "\n")
		if len(line) > maxLine {
			line = fmt.Sprintf("%s [cut: the line has %d bytes]", shorten(line, maxLine), len(line))
		}
		if numbered := fmt.Sprintf("%d\t%s\n", total, line); shown.Len()+len(numbered) <= size {
			shown.WriteString(numbered)
			next++
		}
	}
	switch {
	case total == 0:
		return success("[The file is empty]")
	case first > total:
		return failure("The file ends at line %d, before offset %d.", total, first)
	case next <= total:
		fmt.Fprintf(&shown, "[Lines %d to %d of %d. Read on with offset %d.]", first, next-1, total, next)
	}
	return success("%s", shown.String())
}
