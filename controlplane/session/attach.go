package session

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// MaxAttachedBytes bounds all of a Session's attachments, since each Assignment carries them.
	MaxAttachedBytes = 20 << 20
	maxAttachments   = 50
	// maxStem, in characters of up to four bytes, keeps a name under the 255 that a file system takes.
	maxStem = 58
)

var (
	notPlain  = regexp.MustCompile(`[^\pL\pM\pN._-]+`)
	extension = regexp.MustCompile(`\.[A-Za-z0-9]{1,15}$`)
)

// attach stores files for a Run and those after it. The caller has locked the Session.
func (s *Service) attach(ctx context.Context, tx db.Tx, session db.Session, run int32, files []*v1.Attachment) error {
	if len(files) == 0 {
		return nil
	}
	held, err := tx.MeasureAttachments(ctx, session.OrganizationID, session.ID)
	if err != nil {
		return err
	}
	var total int64
	taken := map[string]bool{}
	for _, a := range held {
		total += a.Size
		taken[strings.ToLower(a.Name)] = true
	}
	for _, file := range files {
		size := int64(len(file.GetContent()))
		if total += size; total > MaxAttachedBytes || len(taken) == maxAttachments {
			return refuse.TooMuch("%q does not fit, as a Session takes at most %d attachments and %d MiB of them; attach only the part that matters",
				file.GetName(), maxAttachments, MaxAttachedBytes>>20)
		}
		name := plainName(file.GetName(), taken)
		taken[strings.ToLower(name)] = true
		err := tx.AddAttachment(ctx, db.AddAttachmentParams{
			OrganizationID: session.OrganizationID, SessionID: session.ID, RunNumber: run, Name: name, Size: size,
			SealedContent: s.Checkpoints.Key.Seal(file.GetContent(), place("attachment "+name, session.ID)),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// plainName returns a name that needs no quotes in a shell, and that is not taken in any letter case.
func plainName(given string, taken map[string]bool) string {
	given = path.Base(strings.ReplaceAll(strings.TrimSpace(given), `\`, "/"))
	suffix := extension.FindString(given)
	stem := strings.Trim(notPlain.ReplaceAllString(strings.TrimSuffix(given, suffix), "-"), ".-")
	stem = fmt.Sprintf("%.*s", maxStem, cmp.Or(stem, "file"))
	name := stem + suffix
	for n := 2; taken[strings.ToLower(name)]; n++ {
		name = fmt.Sprintf("%s-%d%s", stem, n, suffix)
	}
	return name
}
