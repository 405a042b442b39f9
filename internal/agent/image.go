package agent

import (
	"context"
	"errors"
	"image"
	_ "image/gif"  // The formats that the model APIs accept.
	_ "image/jpeg" // Likewise.
	_ "image/png"  // Likewise.
	"slices"
	"strings"

	_ "golang.org/x/image/webp" // Likewise.

	"github.com/devboxes/devboxes/internal/model"
)

// The strictest of the APIs' limits. Past 20 images in a request, Anthropic's lowers the limit
// on pixels; the bytes keep a request, in base64, well under its 32 MB.
const (
	maxImageBytes = 3_750_000
	maxImageSide  = 8000
	maxImages     = 20
	maxAlbumBytes = 8 << 20
)

// album counts the images in a conversation, every one of which is sent again on every turn.
type album struct {
	images, bytes int
	// full means that an image was turned away, and a compaction should make room.
	full bool
}

func albumOf(messages []model.Message) (a album) {
	for _, message := range messages {
		for _, result := range message.Results {
			if result.Image != nil {
				a.add(len(result.Image.Data))
			}
		}
	}
	return a
}

func (a *album) add(bytes int) bool {
	if a.images == maxImages || a.bytes+bytes > maxAlbumBytes {
		a.full = true
		return false
	}
	a.images++
	a.bytes += bytes
	return true
}

// readImage reports whether content is an image. It decodes only the header, since pixels from a
// sandbox could take any amount of the runner's memory.
func (l *loop) readImage(name, content string) (model.Result, bool) {
	header, format, err := image.DecodeConfig(strings.NewReader(content))
	switch {
	case err != nil:
		return model.Result{}, false
	case len(content) > maxImageBytes || max(header.Width, header.Height) > maxImageSide:
		return failure("Cannot show %s: it has %d bytes and %dx%d pixels, and the limits are %d bytes and %d pixels a side. "+
			"Make a smaller copy under /tmp.", name, len(content), header.Width, header.Height, maxImageBytes, maxImageSide), true
	case !l.album.add(len(content)):
		return failure("Cannot show %s yet: this conversation has no room for another image. Room is being made; "+
			"read it again afterwards.", name), true
	}
	result := success("%s, %dx%d pixels", name, header.Width, header.Height)
	result.Image = &model.Image{MediaType: "image/" + format, Data: []byte(content)}
	return result, true
}

// dropImages removes the images that a failed call was the first to send, and reports whether there
// were any. A damaged image, or a model that cannot see, would otherwise fail every later call too.
// No reply follows them, so no reasoning is bound to them.
func (l *loop) dropImages(ctx context.Context, cause error) (dropped bool) {
	if _, budget := errors.AsType[BudgetError](cause); budget || ctx.Err() != nil {
		return false
	}
	for i := l.state.answered(); i < len(l.state.Messages); i++ {
		results := slices.Clone(l.state.Messages[i].Results)
		for j, result := range results {
			if result.Image != nil {
				results[j], dropped = model.Result{CallID: result.CallID, Text: imageResult, Failed: true}, true
			}
		}
		l.state.Messages[i].Results = results
	}
	if dropped {
		l.notice("A model call with a new image failed, so it is made again without the image: %v", cause)
	}
	return dropped
}
