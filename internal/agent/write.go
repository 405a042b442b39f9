package agent

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/devboxes/devboxes/internal/model"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// write keeps what read does not show, a file's line endings and byte-order mark, so that the diff
// holds only what the model meant to change.
func (l *loop) write(ctx context.Context, args writeArgs) (model.Result, error) {
	content, verb := args.Content, "Replaced"
	old, err := l.readFile(ctx, args.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		verb = "Created"
	case err != nil:
		return l.fileFailure(ctx, "replace", args.Path, err)
	case l.Mask(old) != old:
		return failure("Not written: %s holds a secret that is hidden from you, and replacing the file would lose it. "+
			"Use edit on the parts around it.", args.Path), nil
	case notText(old) == "":
		if mostlyCRLF(old) {
			content = toCRLF(content)
		}
		if strings.HasPrefix(old, byteOrderMark) {
			content = byteOrderMark + strings.TrimPrefix(content, byteOrderMark)
		}
	}
	if err := l.Sandbox.WriteFile(ctx, l.absolute(args.Path), []byte(content)); err != nil {
		return l.fileFailure(ctx, "write", args.Path, err)
	}
	return success("%s %s (%d bytes).", verb, args.Path, len(content)), nil
}
