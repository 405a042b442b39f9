package pipeline

import (
	"context"

	"github.com/devboxes/devboxes/runner/sandbox"
)

// Capture is the Repo's, and also tells of what a step wrote where setup's own files are ignored.
func (r repository) Capture(ctx context.Context, box *sandbox.Sandbox) ([]string, error) {
	notices, err := r.Repo.Capture(ctx, box)
	if err != nil {
		return notices, err
	}
	return append(notices, r.Overlooked(ctx, box)...), nil
}
