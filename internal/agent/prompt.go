package agent

import (
	"embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/devboxes/devboxes/internal/model"
)

//go:embed prompts/*.md
var prompts embed.FS

// What a brief holds of each thing, at most. The task, the follow-ups in hand and the step's
// instructions are never cut.
const (
	maxEarlierFollowUps = 20
	maxNestedFiles      = 50
	// maxInstructionFiles is the room for all AGENTS.md and CLAUDE.md together, in tool results.
	maxInstructionFiles = 2
)

// briefing is a Brief as the templates take it.
type briefing struct {
	Brief
	// Quoted holds the instruction files that are shown, by their paths in the sandbox.
	Quoted       []quotedFile
	Repositories []checkout
	// Forgotten counts the oldest follow-ups, which are left out.
	Forgotten int
}

type quotedFile struct{ Path, Text string }

type checkout struct {
	Repository
	// Unread lists the instruction files that are not shown whole, and More counts those past the list.
	Unread []string
	More   int
}

// open returns the State of a step that has not begun. The system prompt holds only what changes
// rarely, so that a provider's cache serves it across Sessions.
func (l *loop) open() (State, error) {
	data := l.briefing()
	system, err := l.render("system.md", data)
	if err != nil {
		return State{}, err
	}
	brief, err := l.render("brief.md", data)
	if err != nil {
		return State{}, err
	}
	return State{
		Version:  stateVersion,
		System:   system,
		Tools:    tools(l.brief),
		Brief:    brief,
		Messages: []model.Message{{Role: model.User, Text: brief}},
	}, nil
}

// pointer matches a CLAUDE.md that only links to AGENTS.md or imports it, or the other way round.
var pointer = regexp.MustCompile(`(?i)^@?(\./)?(AGENTS|CLAUDE)\.md$`)

func (l *loop) briefing() briefing {
	data := briefing{Brief: l.brief, Forgotten: max(0, len(l.brief.EarlierFollowUps)-maxEarlierFollowUps)}
	data.EarlierFollowUps = data.EarlierFollowUps[data.Forgotten:]

	room := maxInstructionFiles * l.window.result()
	for _, repository := range l.brief.Repositories {
		var seen, unread []string
		for _, file := range repository.Instructions {
			text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(file.Content))
			text = strings.TrimSpace(toLF(l.clean(text)))
			if text == "" || pointer.MatchString(text) || slices.Contains(seen, text) {
				continue
			}
			seen = append(seen, text)
			limit := min(room, l.window.result())
			if len(text) > limit {
				unread = append(unread, file.Path)
			}
			if len(text) <= limit || limit >= minResult {
				data.Quoted = append(data.Quoted, quotedFile{path.Join(repository.Path, file.Path), shorten(text, limit)})
				room -= min(len(text), limit)
			}
		}
		listed := min(len(repository.NestedInstructions), maxNestedFiles)
		data.Repositories = append(data.Repositories, checkout{
			Repository: repository,
			Unread:     append(unread, repository.NestedInstructions[:listed]...),
			More:       len(repository.NestedInstructions) - listed,
		})
	}
	return data
}

func (l *loop) render(name string, data any) (string, error) {
	templates, err := template.New(name).Funcs(template.FuncMap{
		"quote": quote,
		"brief": func(text string) string { return clip(l.clean(text), l.window.result()/4) },
		"clip":  func(text string) string { return clip(l.clean(text), l.window.result()) },
		"lines": func(items []string) string { return strings.Join(items, "\n") },
	}).ParseFS(prompts, "prompts/"+name)
	var prompt strings.Builder
	if err == nil {
		err = templates.Execute(&prompt, data)
	}
	if err != nil {
		return "", fmt.Errorf("writing the agent's prompt: %w", err)
	}
	return strings.TrimSpace(toLF(l.clean(prompt.String()))), nil
}

// quote sets other people's text apart from the prompt, inside a tag that the text cannot close.
func quote(tag, text string) string {
	closing := regexp.MustCompile(`(?i)<(/\s*` + tag + `)`)
	return fmt.Sprintf("<%s>\n%s\n</%[1]s>", tag, closing.ReplaceAllString(strings.Trim(text, "\r\n"), "&lt;$1"))
}
