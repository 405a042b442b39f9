package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/blueprints"
	"github.com/devboxes/devboxes/controlplane/project"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/blueprint"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	maxTitle = 72 // a commit's subject
	maxSlug  = 40
)

// CreateSession implements session.create.
func (s *Service) CreateSession(ctx context.Context, req *v1.CreateSessionRequest) (*v1.CreateSessionResponse, error) {
	organization := access.From(ctx).Organization
	task, err := cleanMessage(req.GetTask())
	if err != nil {
		return nil, err
	}
	title := cmp.Or(strings.Join(strings.Fields(req.GetTitle()), " "), titleOf(task))

	var session db.Session
	err = s.Store.InTx(ctx, func(tx db.Tx) error {
		p, err := project.Choose(ctx, tx.Queries, organization, req.GetProject())
		if err != nil {
			return err
		}
		number, err := tx.NextSessionNumber(ctx, organization, p.ID)
		if err != nil {
			return err
		}
		pinned, err := blueprints.Pin(ctx, tx, organization, cmp.Or(req.GetBlueprint(), p.GetBlueprint(), blueprint.Default))
		if err != nil {
			return err
		}
		session, err = tx.CreateSession(ctx, db.CreateSessionParams{
			OrganizationID: organization, ProjectID: p.ID, Key: fmt.Sprintf("%s-%d", strings.ToUpper(p.GetName()), number),
			Title: title, Branch: branchFor(title), Blueprint: pinned.Name, BlueprintVersion: pinned.Version,
		})
		if err != nil {
			return err
		}
		for _, r := range p.GetRepositories() {
			err := tx.AddSessionRepository(ctx, db.AddSessionRepositoryParams{
				OrganizationID: organization, SessionID: session.ID, Name: r.GetName(), URL: r.GetUrl(), BaseBranch: r.GetBaseBranch(),
			})
			if err != nil {
				return err
			}
		}
		return s.queue(ctx, tx, session, 1, task)
	})
	if err != nil {
		return nil, err
	}
	view, err := s.view(ctx, session)
	return &v1.CreateSessionResponse{Session: view}, err
}

// titleOf returns a task's first line, less a heading's marks, cut at a word.
func titleOf(task string) string {
	line, _, _ := strings.Cut(task, "\n")
	if heading := strings.TrimLeft(line, "#"); strings.HasPrefix(heading, " ") {
		line = heading
	}
	title := []rune(strings.Join(strings.Fields(line), " "))
	if len(title) <= maxTitle {
		return cmp.Or(string(title), "Task")
	}
	return cutAtWord(string(title[:maxTitle]), " ") + "…"
}

func branchFor(title string) string {
	// Decomposing first keeps the letter of "é" and drops only its accent.
	letters := strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Mn, r):
			return -1
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			return r
		}
		return ' '
	}, strings.ToLower(norm.NFKD.String(title)))
	slug := strings.Join(strings.Fields(letters), "-")
	if len(slug) > maxSlug {
		slug = cutAtWord(slug[:maxSlug+1], "-")
	}
	var unique [4]byte
	rand.Read(unique[:])
	return fmt.Sprintf("devboxes/%s-%x", cmp.Or(slug, "task"), unique)
}

// cutAtWord drops the last word, which was cut short, or else the last character.
func cutAtWord(text, separator string) string {
	if i := strings.LastIndex(text, separator); i > 0 {
		return text[:i]
	}
	runes := []rune(text)
	return string(runes[:len(runes)-1])
}
