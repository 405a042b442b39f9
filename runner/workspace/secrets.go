package workspace

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/devboxes/devboxes/internal/mask"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	"github.com/devboxes/devboxes/runner/guest"
	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	stamp = sandbox.Workspace + "/.devboxes-began"
	// stampScript waits, as busybox compares whole seconds.
	stampScript = `command -v find && command -v tar && : >` + stamp + ` && sleep 1`
	// writtenScript prints archives of the files that are newer than the stamp. The folders that it
	// names may be mounts. Find fails for any file that it may not read, so the tools are tried first.
	writtenScript = `stamp=` + stamp + `
set -- "$HOME" ` + sandbox.Workspace + ` /tmp
find $stamp -xdev -type f ! -newer $stamp -exec tar -cf - {} + || exit
find / -xdev \( -path "$1" -o -path "$2" -o -path "$3" \) -prune -o -type f -newer $stamp -exec tar -cf - {} +
find "$@" -xdev -type f -newer $stamp -exec tar -cf - {} + || true`
)

// A SecretWatch finds a secret that setup has written to a file, where a snapshot would keep it. It
// knows the spellings that are masked, so it catches an accident, and not a program that disguises the value.
type SecretWatch struct {
	box     *sandbox.Sandbox
	secrets []*runnerv1.Secret
}

// WatchSecrets is called before setup runs.
func WatchSecrets(ctx context.Context, box *sandbox.Sandbox, secrets []*runnerv1.Secret) (SecretWatch, error) {
	watch := SecretWatch{box, secrets}
	if len(secrets) == 0 {
		return watch, nil
	}
	exit, err := box.Exec(ctx, sandbox.Command{Args: []string{"sh", "-c", stampScript}, Stdout: io.Discard})
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("setup uses the secret %s, and to search for it in what setup writes, the image needs find and tar: add them to the Workspace's packages", secrets[0].GetName())
	}
	return watch, err
}

// Check fails if a file that has been written since holds one of the secrets.
func (w SecretWatch) Check(ctx context.Context) error {
	if len(w.secrets) == 0 {
		return nil
	}
	// One pass clears them all, and only a find takes more.
	file, err := w.search(ctx, w.secrets...)
	if file == "" {
		return err
	}
	culprit := w.secrets[len(w.secrets)-1]
	for _, secret := range w.secrets[:len(w.secrets)-1] {
		if own, _ := w.search(ctx, secret); own != "" {
			file, culprit = own, secret
			break
		}
	}
	return fmt.Errorf("setup left the secret %s in %s, and a snapshot may hold none: remove it at the end of setup or, better, keep it outside the sandbox with `devboxes secret set %[1]s --host HOST`. If its value is a common word, make it a variable",
		culprit.GetName(), guest.Printable(file))
}

// search returns the first file that holds any of the secrets, or "".
func (w SecretWatch) search(ctx context.Context, secrets ...*runnerv1.Secret) (string, error) {
	var values []string
	for _, secret := range secrets {
		values = append(values, secret.GetValue())
	}
	archive, feed := io.Pipe()
	var packing errgroup.Group
	packing.Go(func() error {
		defer feed.Close()
		exit, err := w.box.Exec(ctx, sandbox.Command{Args: []string{"sh", "-c", writtenScript}, Stdout: feed, Stderr: io.Discard})
		if err == nil && exit.Code != 0 {
			err = fmt.Errorf("the search %s: setup must leave %s alone", exit, stamp)
		}
		return err
	})
	file, err := firstWith(mask.New(values...), bufio.NewReader(archive))
	_ = archive.Close() // which stops the command
	if failed := packing.Wait(); file == "" && !errors.Is(failed, io.ErrClosedPipe) {
		err = errors.Join(failed, err)
	}
	if err != nil {
		return "", fmt.Errorf("cannot search what setup wrote for secrets: %w", err)
	}
	return file, nil
}

// firstWith reads one archive after another, with the zeros that pad each.
func firstWith(secrets *mask.Masker, archives *bufio.Reader) (string, error) {
	for {
		next, err := archives.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return "", nil
		case err != nil:
			return "", err
		case next == 0:
			continue
		}
		_ = archives.UnreadByte() // it follows a read
		if file, err := firstIn(secrets, tar.NewReader(archives)); !errors.Is(err, io.EOF) {
			return file, err
		}
	}
}

func firstIn(secrets *mask.Masker, files *tar.Reader) (string, error) {
	for {
		header, err := files.Next()
		if err != nil {
			return "", err
		}
		if found, err := secrets.Contains(files); err != nil {
			return "", err
		} else if found {
			return "/" + header.Name, nil
		}
	}
}
