package mcp

import (
	"context"
	"fmt"
	"strings"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// maxIndexed files fit in the first part of a long diff.
	maxIndexed   = 100
	maxNameBytes = 200
)

func getDiff(ctx context.Context, c call) (string, error) {
	response, err := ask[*v1.GetDiffResponse](ctx, c)
	if err != nil {
		return "", err
	}
	var patch strings.Builder
	for _, diff := range response.GetDiffs() {
		fmt.Fprintf(&patch, "# The repository %s, from the commit %s\n", diff.GetRepository(), diff.GetBase())
		patch.WriteString(strings.ToValidUTF8(string(diff.GetPatch()), "\ufffd"))
	}
	switch {
	case patch.Len() == 0:
		return "It has changed nothing.", nil
	case patch.Len() <= maxAnswerBytes:
		return patch.String(), nil
	}
	// Offsets have one width, so the index is as long whatever they are.
	return index(patch.String(), len(index(patch.String(), 0))) + patch.String(), nil
}

// index says where each file of a patch is, so that an agent can go past a lock file.
func index(patch string, offset int) string {
	var text strings.Builder
	text.WriteString("# The diff is long. Each file starts at this offset:\n")
	files := 0
	for line := range strings.Lines(patch) {
		if names, ok := strings.CutPrefix(line, "diff --git "); ok {
			if files++; files <= maxIndexed {
				fmt.Fprintf(&text, "# %10d %s\n", offset, clip(strings.TrimSpace(names), maxNameBytes))
			}
		}
		offset += len(line)
	}
	if files > maxIndexed {
		fmt.Fprintf(&text, "# and %d more after those\n", files-maxIndexed)
	}
	return text.String()
}
