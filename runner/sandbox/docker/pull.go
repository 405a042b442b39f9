package docker

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"

	"github.com/devboxes/devboxes/runner/guest"
	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	// pullTimeout lets an image of several gigabytes arrive over a slow line.
	pullTimeout = time.Hour
	// stallTimeout is how long a pull may go without reporting progress.
	stallTimeout = 5 * time.Minute
	// progressInterval keeps a long pull visibly alive without flooding the log.
	progressInterval = 10 * time.Second
)

func (d *Driver) ensureImage(ctx context.Context, name string, progress func(string)) (image.InspectResponse, error) {
	if _, err := reference.ParseAnyReference(name); err != nil {
		return image.InspectResponse{}, fmt.Errorf("%q is not the name of an image (%w): write it like golang:1.26 or registry.example.com/team/image:tag", name, err)
	}
	found, err := d.client.ImageInspect(ctx, name)
	if cerrdefs.IsNotFound(err) {
		if err := d.pull(ctx, name, progress); err != nil {
			return found, sandbox.ImageError{Err: fmt.Errorf("cannot pull the image %s: %s: check its name, and if it is private, run docker pull on the Runner's machine first",
				name, guest.Printable(err.Error()))}
		}
		found, err = d.client.ImageInspect(ctx, name)
	}
	if err != nil {
		return found, fmt.Errorf("look up the image %s: %w", name, err)
	}
	return found, nil
}

func (d *Driver) pull(ctx context.Context, name string, progress func(string)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, pullTimeout, fmt.Errorf("it took over %s", pullTimeout))
	defer cancel()
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	stall := time.AfterFunc(stallTimeout, func() { abandon(fmt.Errorf("nothing arrived for %s", stallTimeout)) })
	defer stall.Stop()

	progress("Pulling " + name)
	started, reported := time.Now(), time.Now()
	stream, err := d.client.ImagePull(ctx, name, image.PullOptions{})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer stream.Close()
	err = followPull(stream, func(done, layers int) {
		stall.Reset(stallTimeout)
		if time.Since(reported) >= progressInterval {
			reported = time.Now()
			progress(fmt.Sprintf("Pulling %s: %d of %d layers", name, done, layers))
		}
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	progress(fmt.Sprintf("Pulled %s in %s", name, time.Since(started).Round(time.Second)))
	return nil
}

// followPull reads a pull's progress to its end, because that is where a failure is reported: the
// call itself has succeeded by then.
func followPull(stream io.Reader, advanced func(done, layers int)) error {
	var done, layers int
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		var message struct {
			Status      string
			ErrorDetail *struct{ Message string }
		}
		if err := json.Unmarshal(lines.Bytes(), &message); err != nil {
			return fmt.Errorf("unreadable progress: %w", err)
		}
		switch {
		case message.ErrorDetail != nil:
			return errors.New(message.ErrorDetail.Message)
		case message.Status == "Pulling fs layer":
			layers++
		case message.Status == "Pull complete":
			done++
		}
		advanced(done, layers)
	}
	return lines.Err()
}
