package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
)

const (
	// snapshotLabel holds the key. It marks an image as a snapshot, under whatever name or id.
	snapshotLabel  = "devboxes.snapshot"
	snapshotPrefix = "devboxes-snapshot-"
)

func (d *Driver) snapshotName(key string) string {
	return fmt.Sprintf("%s%.8x:%s", snapshotPrefix, sha256.Sum256([]byte(d.config.Owner)), key)
}

// Keep commits the container to an image. No secret is in a container's settings, so none is in the image's.
func (d *Driver) Keep(ctx context.Context, id, key string) error {
	made, err := d.client.ContainerInspect(ctx, containerName(id))
	if err != nil {
		return err
	}
	from, err := d.client.ImageInspect(ctx, made.Image)
	if err != nil {
		return err
	}
	d.committing.RLock()
	defer d.committing.RUnlock()
	_, err = d.client.ContainerCommit(ctx, made.ID, container.CommitOptions{
		Reference: d.snapshotName(key), Pause: true,
		// An installer ran as root, and what starts from its work must not.
		Config: &container.Config{User: cmp.Or(from.Config.User, root), Labels: map[string]string{snapshotLabel: key}},
	})
	return err
}

// Has asks the daemon, since anyone may have pruned its images.
func (d *Driver) Has(ctx context.Context, key string) (bool, error) {
	_, err := d.client.ImageInspect(ctx, d.snapshotName(key))
	if cerrdefs.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// Sizes also removes the images that Keep has replaced, once nothing needs them.
func (d *Driver) Sizes(ctx context.Context) (map[string]int64, error) {
	d.committing.Lock()
	images, err := d.client.ImageList(ctx, image.ListOptions{
		Filters: filters.NewArgs(filters.Arg("label", ownerLabel+"="+d.config.Owner), filters.Arg("label", snapshotLabel)),
	})
	d.committing.Unlock()
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, found := range images {
		key := found.Labels[snapshotLabel]
		if !slices.Contains(found.RepoTags, d.snapshotName(key)) {
			if err := d.removeImage(ctx, found.ID); err != nil && !cerrdefs.IsConflict(err) {
				return nil, err
			}
			continue
		}
		layers, err := d.client.ImageHistory(ctx, found.ID)
		if err != nil || len(layers) == 0 {
			return nil, errors.Join(fmt.Errorf("cannot measure %s", d.snapshotName(key)), err)
		}
		sizes[key] = layers[0].Size
	}
	return sizes, nil
}

// Forget leaves the files of a snapshot that another was made from, until that one goes too.
func (d *Driver) Forget(ctx context.Context, key string) error {
	return d.removeImage(ctx, d.snapshotName(key))
}

func (d *Driver) removeImage(ctx context.Context, name string) error {
	if _, err := d.client.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true}); !cerrdefs.IsNotFound(err) {
		return err
	}
	return nil
}
