package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"buf.build/go/protovalidate"
	"connectrpc.com/connect"
	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/project"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// problemsSpelled is how many of a batch's problems its refusal's text has. Its detail has all.
const problemsSpelled = 10

var errDryRun = errors.New("a dry run is rolled back")

// batch is the tasks of one session.batch, inside its transaction. A dry run and a wrong task do
// all that a real one does and roll back, so no check can be missing from them.
type batch struct {
	*Service
	tx db.Tx
	// projects are by the name that a task gave.
	projects map[string]project.Project
	keys     map[projectKey]bool
	// problems are by the task's index.
	problems map[int]string
}

type projectKey struct {
	project uuid.UUID
	dedupe  string
}

// CreateSessions implements session.batch.
func (s *Service) CreateSessions(ctx context.Context, req *v1.CreateSessionsRequest) (*v1.CreateSessionsResponse, error) {
	res := &v1.CreateSessionsResponse{}
	err := s.Store.InTx(ctx, func(tx db.Tx) (err error) {
		b := batch{Service: s, tx: tx, projects: map[string]project.Project{}, keys: map[projectKey]bool{}, problems: map[int]string{}}
		if res.Results, err = b.start(ctx, req.GetTasks()); err == nil && req.GetDryRun() {
			return errDryRun
		}
		return err
	})
	if !errors.Is(err, errDryRun) {
		return res, err
	}
	for _, result := range res.GetResults() {
		if would := result.GetSession(); !result.GetExisted() {
			result.Session = &v1.Session{Project: would.GetProject(), Title: would.GetTitle(), Blueprint: would.GetBlueprint()}
		}
	}
	return res, nil
}

func (b batch) start(ctx context.Context, tasks []*v1.CreateSessionRequest) ([]*v1.CreateSessionResponse, error) {
	for i, task := range tasks {
		if err := b.note(i, b.admit(ctx, task)); err != nil {
			return nil, err
		}
	}
	if err := b.lockProjects(ctx); err != nil {
		return nil, err
	}
	sessions, results := make([]db.Session, len(tasks)), make([]*v1.CreateSessionResponse, len(tasks))
	for i, task := range tasks {
		if _, wrong := b.problems[i]; wrong {
			continue
		}
		session, existed, err := b.add(ctx, task)
		if err := b.note(i, err); err != nil {
			return nil, err
		}
		sessions[i], results[i] = session, &v1.CreateSessionResponse{Existed: existed}
	}
	if len(b.problems) > 0 {
		return nil, b.refusal()
	}
	views, _, err := summarize(ctx, b.tx.Queries, access.From(ctx).Organization, sessions)
	for i, view := range views {
		results[i].Session = view
	}
	return results, err
}

// note keeps a refusal as a task's problem, and returns any other error.
func (b batch) note(index int, err error) error {
	if invalid, ok := errors.AsType[*protovalidate.ValidationError](err); ok {
		first := invalid.Violations[0].Proto
		err = refuse.Invalid("%s: %s", protovalidate.FieldPathString(first.GetField()), first.GetMessage())
	}
	if reason, refused := refuse.Reason(err); refused {
		b.problems[index] = reason
		return nil
	}
	return err
}

// admit checks a task as the Guard would have, and finds its Project.
func (b batch) admit(ctx context.Context, task *v1.CreateSessionRequest) error {
	if err := protovalidate.Validate(task); err != nil {
		return err
	}
	// Postgres would refuse it too, but by ending the transaction.
	if strings.ContainsRune(task.GetTask()+task.GetProject()+task.GetBlueprint()+task.GetDedupeKey(), 0) {
		return refuse.Invalid("text cannot contain a NUL character; is it UTF-16 or binary?")
	}
	if _, known := b.projects[task.GetProject()]; known {
		return nil
	}
	p, err := project.Choose(ctx, b.tx.Queries, access.From(ctx).Organization, task.GetProject(), "name one for this task, or with --project")
	if err == nil {
		b.projects[task.GetProject()] = p
	}
	return err
}

// lockProjects goes by name, so that two batches cannot each hold what the other waits for.
func (b batch) lockProjects(ctx context.Context) error {
	byName := func(p, q project.Project) int { return strings.Compare(p.GetName(), q.GetName()) }
	for _, p := range slices.SortedFunc(maps.Values(b.projects), byName) {
		if err := lockProject(ctx, b.tx, p); err != nil {
			return err
		}
	}
	return nil
}

func (b batch) add(ctx context.Context, req *v1.CreateSessionRequest) (session db.Session, existed bool, err error) {
	p := b.projects[req.GetProject()]
	key := projectKey{p.ID, clean(req.GetDedupeKey())}
	if key.dedupe != "" && b.keys[key] {
		return session, false, refuse.Invalid("an earlier task has the dedupe key %q too; remove one, or give each its own", key.dedupe)
	}
	b.keys[key] = true
	return b.create(ctx, b.tx, p, req)
}

func (b batch) refusal() error {
	all, lines := &v1.BatchProblems{}, []string{"no task was started:"}
	for n, i := range slices.Sorted(maps.Keys(b.problems)) {
		all.Problems = append(all.Problems, &v1.BatchProblem{Index: int32(i), Message: b.problems[i]})
		if n < problemsSpelled {
			lines = append(lines, fmt.Sprintf("tasks[%d]: %s", i, b.problems[i]))
		}
	}
	if more := len(b.problems) - problemsSpelled; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	detail, err := connect.NewErrorDetail(all)
	if err != nil {
		return err
	}
	refused := connect.NewError(connect.CodeInvalidArgument, errors.New(strings.Join(lines, "\n")))
	refused.AddDetail(detail)
	return refused
}
