package cli

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/internal/cli/api"
	"github.com/devboxes/devboxes/internal/cli/human"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (a *app) organizationExport() *cobra.Command {
	return &cobra.Command{
		Use:               "export FILE",
		Short:             "Save all that the Organization owns, but for its secrets, as a .tar.gz archive",
		Example:           "  devboxes organization export acme.tar.gz",
		ValidArgsFunction: completeFiles,
		RunE: a.remote(func(ctx context.Context, client *api.Client, args []string) error {
			path := args[0]
			if path == "-" || path == "" {
				return misuse("name a file, such as export.tar.gz; it appears only once it is whole")
			}
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s exists; name a new file", path)
			}
			ctx, stop := untilSignal(ctx)
			defer stop()
			partial, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.partial")
			if err != nil {
				return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
			}
			defer os.Remove(partial.Name())
			defer partial.Close()
			end, err := receiveExport(ctx, client, partial)
			if ctx.Err() != nil {
				return errors.New("the export was stopped, so nothing was saved")
			} else if err != nil {
				return err
			}
			if err := errors.Join(partial.Sync(), partial.Close()); err != nil {
				return err
			}
			if err := os.Rename(partial.Name(), path); err != nil {
				return err
			}
			return a.confirm(end, "Saved %s: %s, %s. It holds your code and logs unencrypted.",
				path, human.Plural(int(end.GetSessions()), "Session"), units.HumanSize(float64(end.GetBytes())))
		}),
	}
}

// receiveExport fails unless what it wrote is the whole archive.
func receiveExport(ctx context.Context, client *api.Client, to io.Writer) (end *v1.ExportEnd, err error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := client.Data.ExportOrganization(ctx, &v1.ExportOrganizationRequest{})
	if err == nil {
		defer stream.Close()
	}
	defer cancel() // first, or Close would wait for the rest
	if err != nil {
		return nil, err
	}
	digest, begun := sha256.New(), false
	for ; stream.Receive(); begun = true {
		if _, err := io.MultiWriter(to, digest).Write(stream.Msg().GetData()); err != nil {
			return nil, err
		}
		end = stream.Msg().GetEnd()
	}
	const cut = "the export broke off, so nothing was saved"
	switch err := stream.Err(); {
	case err != nil && !begun:
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%s: %w", cut, client.Explain(err))
	case end.GetSha256() != hex.EncodeToString(digest.Sum(nil)):
		return nil, errors.New(cut + "; run it again")
	}
	return end, nil
}
