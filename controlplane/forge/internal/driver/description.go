package driver

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/internal/keyword"
)

const (
	// Gitea takes 255 characters, a draft's prefix among them; GitHub 256.
	maxTitle = 250
	// maxBody is GitHub's limit. Ours is lower, to leave room for what people add.
	maxBody = 65_536
	maxOurs = 60_000

	// The markers are stored in pull requests, so they can never change.
	markerPrefix = "<!-- devboxes:"
	beginMarker  = markerPrefix + "begin -->"
	endMarker    = markerPrefix + "end -->"

	cutNotice = "\n\n*The rest does not fit in a description.*"
)

var (
	mention = regexp.MustCompile(`(^|[^A-Za-z0-9])@\b`)
	// command is a line that GitLab, or a bot on another forge, would run with the token's rights.
	command = regexp.MustCompile(`(?m)^([ \t]*)(/[A-Za-z][\w-]*(?:\s|$))`)
)

// title makes plain text into a title that fits, mentions nobody and closes nothing.
func title(text string) string {
	return oneLine(mention.ReplaceAllString(keyword.Defuse(oneLine(text, maxTitle)), "$1@\u200b"), maxTitle)
}

// oneLine returns at most limit characters of text, with no line breaks or control characters.
func oneLine(text string, limit int) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	})
	line := []rune(strings.Join(words, " "))
	if len(line) > limit {
		line = append(line[:limit-1], '…')
	}
	return string(line)
}

func newBody(ours string) string {
	body, _ := refreshBody(beginMarker+endMarker, ours)
	return body
}

// refreshBody replaces what lies between the markers in a description.
func refreshBody(body, ours string) (_ string, changed bool) {
	before, rest, _ := strings.Cut(body, beginMarker)
	old, after, found := strings.Cut(rest, endMarker)
	before, after = before+beginMarker+"\n\n", "\n\n"+endMarker+after
	room := min(maxOurs, maxBody-utf8.RuneCountInString(before+after))
	if !found || room < len(cutNotice) {
		return body, false
	}
	ours = fit(ours, room, cutNotice)
	return before + ours + after, ours != tidy(old)
}

// tidy undoes what a forge's editor does to text that nobody changed.
func tidy(text string) string {
	return strings.Trim(strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\r\n", "\n"), "\n")
}

// disarm leaves no marker and no command. It does so in code too, since GitLab's idea of code is
// not always Markdown's.
func disarm(markdown string) string {
	markdown = strings.ReplaceAll(strings.ReplaceAll(tidy(markdown), "\r", "\n"), markerPrefix, "<!--\u200b devboxes:")
	return command.ReplaceAllString(markdown, "$1\u200b$2")
}

// fit disarms Markdown and cuts it to room characters. A cut can turn code into prose, so it is
// made inert again.
func fit(markdown string, room int, notice string) string {
	markdown = disarm(markdown)
	runes := []rune(markdown)
	if len(runes) <= room {
		return markdown
	}
	for keep := room - len(notice); keep > 0; keep -= keep/16 + 1 {
		cut := disarm(forge.Inert(string(runes[:keep]))) + notice
		if utf8.RuneCountInString(cut) <= room {
			return cut
		}
	}
	return tidy(notice)
}
