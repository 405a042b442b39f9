package agent

import (
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/devboxes/devboxes/internal/model"
)

// The prompts are plain text, and Go puts them together. text/template would make the linker
// keep every method of the model SDKs, which adds a quarter to the runner.
var (
	//go:embed prompts/system.md
	systemPrompt string
	//go:embed prompts/change.md
	changePrompt string
	//go:embed prompts/study.md
	studyPrompt string
	//go:embed prompts/review.md
	reviewPrompt string
	//go:embed prompts/repository.md
	repositoryPrompt string
	//go:embed prompts/compact.md
	compactPrompt string
	//go:embed prompts/handover.md
	handoverPrompt string
)

// maxInstructionFiles is the room for all AGENTS.md and CLAUDE.md together, in tool results.
const maxInstructionFiles = 2

// draft is a prompt being written.
type draft struct{ strings.Builder }

// para starts a paragraph.
func (p *draft) para(format string, args ...any) { fmt.Fprintf(p, "\n\n"+format, args...) }

// line starts a line.
func (p *draft) line(format string, args ...any) { fmt.Fprintf(p, "\n"+format, args...) }

// more goes on with the line.
func (p *draft) more(format string, args ...any) { fmt.Fprintf(p, " "+format, args...) }

// quote sets other people's text apart from the prompt, inside a tag that the text cannot close.
func quote(tag, text string) string {
	closing := regexp.MustCompile(`(?i)<(/\s*` + tag + `)`)
	return fmt.Sprintf("<%s>\n%s\n</%[1]s>", tag, closing.ReplaceAllString(strings.Trim(text, "\r\n"), "&lt;$1"))
}

// prompt is text as the model gets it.
func (l *loop) prompt(text string) string { return strings.TrimSpace(toLF(l.clean(text))) }

// open returns the State of a step that has not begun. The system prompt holds only what changes
// rarely, so that a provider's cache serves it across Sessions.
func (l *loop) open() State {
	instructions, unread := l.instructions()
	system := l.brief.wording().system
	if instructions != "" {
		system += "\n" + strings.TrimSpace(repositoryPrompt) + instructions
	}
	brief := l.briefing(unread)
	return State{
		Version:  stateVersion,
		System:   l.prompt(system),
		Tools:    tools(l.brief),
		Brief:    brief,
		Messages: []model.Message{{Role: model.User, Text: brief}},
	}
}

func (b Brief) rolePrompt() string {
	switch {
	case b.Review:
		return reviewPrompt
	case b.ReadOnly:
		return studyPrompt
	}
	return changePrompt
}

// pointer matches a CLAUDE.md that only links to AGENTS.md or imports it, or the other way round.
var pointer = regexp.MustCompile(`(?i)^@?(\./)?(AGENTS|CLAUDE)\.md$`)

// instructions quotes the repositories' instruction files as far as there is room, and lists for
// each repository those that are not shown whole.
func (l *loop) instructions() (quoted string, unread [][]string) {
	var p draft
	unread = make([][]string, len(l.brief.Repositories))
	room := maxInstructionFiles * l.window.result()
	for i, repository := range l.brief.Repositories {
		var seen []string
		for _, file := range repository.Instructions {
			text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(file.Content))
			text = l.prompt(text)
			if text == "" || pointer.MatchString(text) || slices.Contains(seen, text) {
				continue
			}
			seen = append(seen, text)
			limit := min(room, l.window.result())
			if len(text) > limit {
				unread[i] = append(unread[i], file.Path)
			}
			if len(text) <= limit || limit >= minResult {
				p.para("%q:\n%s", path.Join(repository.Path, file.Path), quote("repository_instructions", shorten(text, limit)))
				room -= min(len(text), limit)
			}
		}
	}
	return p.String(), unread
}
