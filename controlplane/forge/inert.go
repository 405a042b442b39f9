package forge

import (
	"cmp"
	"html"
	"regexp"
	"strings"

	"github.com/devboxes/devboxes/controlplane/forge/internal/keyword"
)

const (
	// invisible, a zero-width space, parts characters that mean something only side by side.
	invisible = "\u200b"
	// maxPasses is far above real use: a pass is needed only when the last one uncovered more.
	maxPasses = 6
	// Past these, parsing takes more than linear time, and nobody would read the result as prose.
	maxMarkdownBytes = 256 << 10
	maxBrackets      = 4000
	maxMarksInLine   = 500

	// bareURL stops short of every character that could start something else.
	bareURL = `https?://` + inURL + `+`
	inURL   = `(?:[\w.~:/?#@%+=,;-]|&\w+=)`
	// inAddress is an @ that no forge reads as a mention, as in an email address or pkg@v1.2.
	inAddress = `[A-Za-z0-9]@[A-Za-z0-9.-]*`
)

var (
	active = regexp.MustCompile(strings.Join([]string{
		`\\\\`, // an escaped backslash, which escapes nothing after it
		`<` + bareURL + `>`, bareURL, `www\.` + inURL + `+`, inAddress,
		`@` + invisible + `?`,
		`&(#\w+|commat|lbrack|lsqb);`, // another spelling of @ or [
		`\\?<[A-Za-z/!?]`,             // HTML
		`!\[|\[\\?\[`,                 // an image, in Markdown's spelling or Gitea's
		`\[\^`,                        // a footnote, where indented text is not code
		"\\\\?[`$]",                   // could pair with one in code, and so let the rest of that out
	}, "|"))
	endsInURL = regexp.MustCompile(`(://|www\.)\S*$`)

	// A backslash can be swallowed by a URL just before it. An entity is text wherever it stands.
	entities = map[string]string{"<": "&lt;", "&": "&amp;", "`": "&#96;", "$": "&#36;"}
)

// Inert returns Markdown that reads the same but does nothing when shown: it mentions nobody and
// closes no issue, its images become links, its HTML becomes text, and a code block left open is
// closed. Code spans and blocks are left alone, but for joining a span's lines. Use it on whatever a
// model wrote, and put the result after a blank line, outside any list. Text too large or tangled to
// be sure of comes back as one code block.
func Inert(markdown string) string {
	markdown = normalize(markdown)
	if tangled(markdown) {
		return CodeBlock(markdown)
	}
	// Turning HTML into text can change what counts as code, so go on until nothing changes.
	source := markdown
	for range maxPasses {
		next := defuse(source)
		if next == source {
			return source
		}
		source = next
	}
	return CodeBlock(markdown)
}

func tangled(markdown string) bool {
	if len(markdown) > maxMarkdownBytes || strings.Count(markdown, "[") > maxBrackets {
		return true
	}
	for line := range strings.Lines(markdown) {
		marks := 0
		for _, mark := range []string{">", "* ", "- ", "+ ", ". ", ") ", "|"} {
			marks += strings.Count(line, mark)
		}
		if marks > maxMarksInLine {
			return true
		}
	}
	return false
}

func defuse(source string) string {
	code, openFence := findCode(source)
	var out strings.Builder
	end := 0
	for _, c := range code {
		prose := source[end:c.start]
		out.WriteString(defuseProse(prose))
		if endsInURL.MatchString(prose) {
			out.WriteByte(' ') // or GitHub takes the opening backtick into the link
		}
		out.WriteString(cmp.Or(c.joined, source[c.start:c.stop]))
		end = c.stop
	}
	out.WriteString(defuseProse(source[end:]))
	if openFence != "" {
		return strings.TrimSuffix(out.String(), "\n") + "\n" + openFence
	}
	return out.String()
}

func defuseProse(prose string) string {
	return keyword.Defuse(active.ReplaceAllStringFunc(prose, defuseMatch))
}

func defuseMatch(match string) string {
	if strings.Contains(match, "://") || strings.HasPrefix(match, "www.") {
		return defuseURL(match)
	}
	unescaped := strings.TrimPrefix(match, `\`)
	switch first, rest := unescaped[:1], unescaped[1:]; first {
	case "@":
		return first + invisible
	case "!", "[":
		return first + invisible + rest
	case "<", "`", "$":
		return entities[first] + rest
	case "&":
		if plain := html.UnescapeString(match); plain == "@" || plain == "[" {
			return plain // for the next pass
		}
	}
	return match
}

// defuseURL keeps a link to, say, an npm scope working, which an invisible character would not.
func defuseURL(url string) string { return strings.ReplaceAll(url, "@", "%40") }
