package insights

import (
	"context"
	"errors"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/devboxes/devboxes/controlplane/insights/internal/trace"
	"github.com/devboxes/devboxes/controlplane/internal/eventlog"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/blueprint"
)

// errLogGone is the only way for a log to lack a Run's end, which commits with the job that reads it.
var errLogGone = errors.New("the Run's log has been deleted")

// replay reads an ended Run's log a page at a time, and hands over each span as it ends.
func (s *Service) replay(ctx context.Context, at export, run db.GetTracedRunRow, content bool, take func(*tracepb.Span) error) error {
	names, err := s.itemNames(ctx, at, run.Source)
	if err != nil {
		return err
	}
	builder := trace.New(trace.Run{
		ID: run.ID, Number: run.Number, Created: run.CreatedAt, Session: run.Key, Project: run.Project,
		Blueprint: run.Blueprint, BlueprintVersion: run.BlueprintVersion, ItemNames: names, Content: content,
	})
	for after := run.AfterEvent; !builder.Ended(); {
		events, err := eventlog.Read(ctx, s.Store.Queries, at.Organization, at.Session, after)
		if err != nil {
			return err
		}
		if len(events) == 0 {
			return errLogGone
		}
		for _, event := range events {
			for _, span := range builder.Add(event) {
				if err := take(span); err != nil {
					return err
				}
			}
			after = event.GetSequence()
		}
	}
	return nil
}

// itemNames returns the items that people named: repositories, and those that the Blueprint lists.
func (s *Service) itemNames(ctx context.Context, at export, source string) ([]string, error) {
	repositories, err := s.Store.ListSessionRepositories(ctx, at.Organization, at.Session)
	var names []string
	for _, repository := range repositories {
		names = append(names, repository.Name)
	}
	// A Blueprint that cannot be read fails its Run, and that too deserves a trace.
	if parsed, err := blueprint.Parse([]byte(source)); err == nil {
		for _, step := range parsed.Steps {
			if step.ForEach == nil {
				continue
			}
			for _, item := range step.ForEach.Items {
				names = append(names, item.Name)
			}
		}
	}
	return names, err
}
