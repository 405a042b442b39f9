package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/devboxes/devboxes/internal/model"
)

const (
	// maxFile bounds what the runner holds in memory. The shell can work on larger files.
	maxFile = 8 << 20
	// sniffLength is how far git, too, looks for a sign of a binary file.
	sniffLength  = 8000
	probeTimeout = 30 * time.Second
)

var errTooLarge = fmt.Errorf("it is over %d MiB; use shell commands such as grep, head and sed", maxFile>>20)

func (l *loop) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(l.brief.WorkDir, name)
}

func (l *loop) readFile(ctx context.Context, name string) (string, error) {
	content, err := l.Sandbox.ReadFile(ctx, l.absolute(name), maxFile+1)
	if len(content) > maxFile {
		return "", errTooLarge
	}
	return string(content), err
}

// fileFailure tells the model why a file could not be used, unless the sandbox itself is what
// failed. Errors cross from it as text, so the sure way to know is to ask it for something else.
func (l *loop) fileFailure(ctx context.Context, verb, name string, cause error) (model.Result, error) {
	if errors.Is(cause, fs.ErrNotExist) {
		return failure("Cannot %s %s: there is no such file.", verb, l.absolute(name)), nil
	}
	if _, err := l.Sandbox.Shell(ctx, "true", probeTimeout, io.Discard); err != nil {
		return failure(interruptedResult), fmt.Errorf("using a file for the agent: %w", err)
	}
	if inner, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = inner.Err
	}
	return failure("Cannot %s %s: %v.", verb, l.absolute(name), cause), nil
}

// notText says why a file cannot be read or edited as text, or returns "".
func notText(content string) string {
	switch {
	case strings.HasPrefix(content, "\xff\xfe"), strings.HasPrefix(content, "\xfe\xff"):
		return "it is UTF-16 text. Convert a copy with iconv, and convert that back if you change it"
	case strings.Contains(content[:min(len(content), sniffLength)], "\x00"):
		return "it is a binary file. Use shell commands such as od or strings"
	}
	return ""
}
