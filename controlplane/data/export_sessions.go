package data

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/controlplane/internal/eventlog"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/seal"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// addFile adds a file to one Session's folder.
type addFile func(name string, content []byte) error

// exportSessions writes what tables hold encoded or encrypted, and counts the Sessions.
func (s *Service) exportSessions(ctx context.Context, out *archive, organization uuid.UUID) (count int64, err error) {
	for after := int64(0); ; {
		sessions, err := s.Store.ListSessionsAfter(ctx, organization, after, pageRows)
		if err != nil || len(sessions) == 0 {
			return count, err
		}
		for _, session := range sessions {
			add := func(name string, content []byte) error { return out.add("sessions/"+session.Key+"/"+name, content) }
			for _, export := range []func(context.Context, db.Session, addFile) error{s.exportLog, s.exportAttachments, s.exportDiffs, s.exportCheckpoint} {
				if err := export(ctx, session, add); errors.Is(err, seal.ErrWrongKey) {
					return count, refuse.NotReady("the work of %s cannot be decrypted; ask the operator to check the keys, or if it is damaged run `devboxes erase %[1]s`", session.Key)
				} else if err != nil {
					return count, fmt.Errorf("export %s: %w", session.Key, err)
				}
			}
			count, after = count+1, session.Position
		}
	}
}

// exportLog does not chase a log that is still growing.
func (s *Service) exportLog(ctx context.Context, session db.Session, add addFile) error {
	for page, after := 1, int64(0); after < session.LastEvent; page++ {
		events, err := eventlog.Read(ctx, s.Store.Queries, session.OrganizationID, session.ID, after)
		if err != nil || len(events) == 0 {
			return err
		}
		var lines []byte
		for _, event := range events {
			if lines, err = (protojson.MarshalOptions{}).MarshalAppend(lines, event); err != nil {
				return err
			}
			lines, after = append(lines, '\n'), event.GetSequence()
		}
		if err := add(fmt.Sprintf("log/%06d.jsonl", page), lines); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) exportAttachments(ctx context.Context, session db.Session, add addFile) error {
	attachments, err := s.Store.MeasureAttachments(ctx, session.OrganizationID, session.ID)
	for _, attachment := range attachments {
		content, err := s.Sessions.Checkpoints.Attachment(ctx, s.Store.Queries, session, attachment.Name)
		if err == nil {
			err = add("attachments/"+attachment.Name, content)
		}
		if err != nil && !db.Missing(err) {
			return err
		}
	}
	return err
}

func (s *Service) exportDiffs(ctx context.Context, session db.Session, add addFile) error {
	if session.ExpiredAt != nil {
		return nil
	}
	diffs, err := s.Sessions.Checkpoints.Diffs(ctx, s.Store.Queries, session)
	for _, diff := range diffs {
		if err := add("diffs/"+fileName(diff.GetRepository())+".patch", diff.GetPatch()); err != nil {
			return err
		}
	}
	return err
}

// exportCheckpoint gives bundles and transcripts files of their own, where JSON would have base64.
func (s *Service) exportCheckpoint(ctx context.Context, session db.Session, add addFile) error {
	checkpoint, err := s.Sessions.Checkpoints.Load(ctx, s.Store.Queries, db.Run{OrganizationID: session.OrganizationID, SessionID: session.ID})
	if err != nil || proto.Size(checkpoint) == 0 {
		return err
	}
	files := map[string][]byte{}
	for _, repository := range checkpoint.GetRepositories() {
		files["bundles/"+fileName(repository.GetName())+".bundle"], repository.Bundle = repository.GetBundle(), nil
	}
	take := func(name string, transcript *runnerv1.Transcript) {
		if transcript != nil {
			files[name], transcript.State = transcript.GetState(), nil
		}
	}
	take("transcript.json", checkpoint.GetProgress().GetTranscript())
	items := checkpoint.GetProgress().GetItems()
	for i, item := range slices.Sorted(maps.Keys(items)) {
		take(fmt.Sprintf("transcript-%d.json", i+1), items[item].GetTranscript())
	}
	if files["checkpoint.json"], err = (protojson.MarshalOptions{Multiline: true}).Marshal(checkpoint); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if len(files[name]) == 0 {
			continue
		}
		if err := add(name, files[name]); err != nil {
			return err
		}
	}
	return nil
}

// fileName keeps a name that a Runner chose inside its folder, and short enough for a file system.
func fileName(name string) string { return fmt.Sprintf("%.200s", url.PathEscape(name)) }
