package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/blueprint"
)

const (
	maxFindings = 30
	// maxRemark is the most characters in a finding or an answer.
	maxRemark = 4000
	maxPath   = 1000
)

var severities = map[string]Severity{"minor": Minor, "major": Major, "critical": Critical}

func findingsSchema(brief Brief) schema {
	finding := object(map[string]schema{
		"repository": {Type: "string", Enum: brief.repositoryNames()},
		"path":       text("From the repository's root. Empty if it is about the change as a whole."),
		"line":       integer("In the file as it is now, and a changed line if one fits. 0 for the whole file."),
		"severity":   {Type: "string", Enum: []string{"critical", "major", "minor"}},
		"text": text("Markdown, a few sentences that stand on their own as a review comment: what goes wrong and " +
			"when, how you know, and what would mend it."),
	}, "repository", "severity", "text")
	return schema{Type: "array", Items: &finding, Description: fmt.Sprintf("At most %d. Empty if you found nothing.", maxFindings)}
}

type findingArgs struct {
	Repository string      `json:"repository"`
	Path       string      `json:"path"`
	Line       json.Number `json:"line"`
	Severity   string      `json:"severity"`
	Text       string      `json:"text"`
}

// verdict is the outcome of a Review, which the model has no say in.
func verdict(findings []Finding) blueprint.Outcome {
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity > Minor }) {
		return blueprint.Changes
	}
	return blueprint.Approved
}

func (l *loop) parseFindings(ctx context.Context, given []findingArgs) (findings []Finding, problems []string) {
	if len(given) > maxFindings {
		return nil, []string{fmt.Sprintf("there are %d findings; keep the %d gravest", len(given), maxFindings)}
	}
	for i, args := range given {
		if finding, err := l.parseFinding(ctx, args); err != nil {
			problems = append(problems, fmt.Sprintf("findings[%d].%v", i, err))
		} else if !slices.Contains(findings, finding) {
			findings = append(findings, finding)
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	return findings, problems
}

func (l *loop) parseFinding(ctx context.Context, args findingArgs) (Finding, error) {
	finding := Finding{Severity: severities[keyword(args.Severity)], Text: l.remark(args.Text)}
	repository, file, err := l.locate(ctx, args.Repository, strings.TrimSpace(l.clean(args.Path)))
	switch {
	case finding.Severity == 0:
		return Finding{}, errors.New("severity must be one of: critical, major, minor")
	case finding.Text == "":
		return Finding{}, errors.New("text is missing")
	case err != nil:
		return Finding{}, err
	case file != "":
		finding.Line = max(number(args.Line), 0)
	}
	finding.Repository, finding.Path = repository, file
	return finding, nil
}

// locate returns a repository's name and a path from its root, however the model wrote the two.
func (l *loop) locate(ctx context.Context, name, file string) (repository, relative string, err error) {
	file = path.Clean(file)
	repositories := l.brief.Repositories
	named := l.brief.repository(name)
	holder := slices.IndexFunc(repositories, func(r Repository) bool { return within(r.Path, l.absolute(file)) })
	switch {
	case len(repositories) == 0:
		return "", "", nil
	case holder >= 0 && (path.IsAbs(file) || strings.TrimSpace(name) == ""):
		named = holder
	case len(repositories) == 1:
		named = 0
	case named < 0:
		return "", "", fmt.Errorf("repository must be one of: %s", strings.Join(l.brief.repositoryNames(), ", "))
	}
	r := repositories[named]
	switch first, rest, _ := strings.Cut(file, "/"); {
	case path.IsAbs(file) && within(r.Path, file):
		file = path.Join(".", strings.TrimPrefix(file, r.Path))
	case rest != "" && l.isPrefix(ctx, r, first, file):
		file = rest
	}
	switch {
	case !fs.ValidPath(file) || len(file) > maxPath || strings.ContainsAny(file, "\r\n"):
		return "", "", fmt.Errorf("path must be that of a file in %s, from its root", r.Name)
	case file == ".":
		file = ""
	}
	return r.Name, file, nil
}

// isPrefix reports whether a path's first folder is only the repository's own, or a diff's a/ or b/.
// A repository may well hold a real folder of the same name.
func (l *loop) isPrefix(ctx context.Context, r Repository, first, file string) bool {
	own := first == path.Base(r.Path)
	switch {
	case !own && first != "a" && first != "b":
		return false
	case l.Sandbox == nil:
		return own && l.brief.WorkDir != r.Path
	}
	_, err := l.Sandbox.ReadFile(ctx, path.Join(r.Path, file), 1)
	return errors.Is(err, fs.ErrNotExist)
}

func within(folder, file string) bool { return strings.HasPrefix(file+"/", folder+"/") }
