package forge_test

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	unsafe "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/internal/testenv"
)

func TestInert(t *testing.T) {
	t.Parallel()
	for _, harmless := range []string{
		"",
		"## Summary\n\n- **Adds** `GET /health`, see [the docs](https://example.com/a_b?c=d&e) or <https://example.com>\n- 1 < 2, mail ops@example.com, pin x@v1.2\n",
		"Use `@Override` or ``a ` <img> ![x](y)``.",
		"```python\n@cache\n![x](y) <img> $HOME\n```\n\n~~~\n@a\n~~~\n\n    @indented\n",
		"> 1. Quoted\n>\n>    ```\n>    @a\n>    ```",
		"| a | b |\n|---|---|\n| `@x` | `a \\| @b` |",
	} {
		assert.Equal(t, harmless, forge.Inert(harmless))
	}
	for markdown, want := range map[string]string{
		"Fixes #1, closes: a/b#2, fix it":  "Fixes· #1, closes·: a/b#2, fix it",
		"**Resolved** issue API-12":        "**Resolved·** issue API-12",
		"close https://a.example/issues/3": "close· https://a.example/issues/3",
		"prefix #1, `fixes #2`":            "prefix #1, `fixes #2`",
		"cc @reviewer, _@acme/core_":       "cc @·reviewer, _@·acme/core_",
		"&#64;a &commat;b &#x40;c":         "@·a @·b @·c",
		"![chart](https://example.com/a)":  "!·[chart](https://example.com/a)",
		"[[https://example.com/a.png]]":    "[·[https://example.com/a.png]]",
		"A Vec<T> <!-- hidden -->":         "A Vec&lt;T> &lt;!-- hidden -->",
		"<div>\n`<img src=x>`":             "&lt;div>\n&#96;&lt;img src=x>&#96;",
		"https://example.com/@scope/pkg":   "https://example.com/%40scope/pkg",
		"https://example.com/`@a`":         "https://example.com/ `@a`",
		"a | b\n-|-\n`x | @y`":             "a | b\n-|-\n&#96;x | @·y&#96;",
		"`<img>\n[^1]: a`":                 "`<img> [^1]: a`",
		"> `a\n> <img>`\n> : b":            "> `a <img>`\n> : b",
		"````go\r\n@open\r\n```\r\n":       "````go\n@open\n```\n````",
		"```\ncode\r```\r@after a lone CR": "```\ncode\n```\n@·after a lone CR",
	} {
		assert.Equal(t, strings.ReplaceAll(want, "·", "\u200b"), forge.Inert(markdown))
	}
	for _, unit := range []string{">", "- ", "[a](\n"} {
		tangled := strings.Repeat(unit, 10_000) + "@a"
		assert.Equal(t, "```\n"+tangled+"\n```", forge.Inert(tangled))
	}
}

func TestCode(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "`go test ./...`", forge.Code("go test\r\n./...\n"))
	assert.Equal(t, "`` `a` ``", forge.Code("`a`"))
	assert.Equal(t, "````\n```\nb\n````", forge.CodeBlock("```\nb\n"))
	assert.Equal(t, "> Fix \\*it\\*\n>\n> 1\\. <https://example.com/a_b?c=d&e=f>.", forge.Quote("Fix *it*\r\n\r\n1. https://example.com/a_b?c=d&e=f.\n"))
}

var pieces = []string{
	"@devboxes", "@", "devboxes", "&#64;", "&#91;", "![a](https://example.com/a.png)", "![a]", "[a]: https://example.com/a.png", "[[a.png]]", "a.png]]",
	"<img src=a.png>", "<div>", "</div>", "<!--", "-->", "<", ">", "!", "[", "]", "(", ")", "[^1]", "[^1]: ", "https://example.com/", "www.example.com",
	"\n: ", "`", "`", "``", "```", "~~~", strings.Repeat("`", 81), "\\", "$", "$$", "|", "-|-", "*", "_", "#", "&", "=", "- ", "1. ", "> ", " ", " ", "    ", "\t", "\n", "\n", "\n\n", "\r",
}

func randomMarkdown(random *rand.Rand) string {
	var b strings.Builder
	for range 1 + random.IntN(20) {
		b.WriteString(pieces[random.IntN(len(pieces))])
	}
	return b.String()
}

type renderer func(t *testing.T, markdown string) string

func renderGFM(t *testing.T, markdown string) string {
	var out strings.Builder
	md := goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote), goldmark.WithRendererOptions(unsafe.WithUnsafe()))
	require.NoError(t, md.Convert([]byte(markdown), &out))
	return out.String()
}

func renderGitea(t *testing.T, markdown string) string {
	g := testenv.Gitea(t)
	body, err := json.Marshal(struct{ Mode, Text string }{"comment", markdown})
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+"/api/v1/markdown", bytes.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"token " + g.Token}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", page)
	return string(page)
}

var mention = regexp.MustCompile(`(^|[^A-Za-z0-9])@[A-Za-z]`)

// inspect returns a page's text, and whether it has an image or, outside code, a mention.
func inspect(t *testing.T, page string) (text string, active bool) {
	root, err := html.Parse(strings.NewReader(page))
	require.NoError(t, err)
	for node := range root.Descendants() {
		if node.Type == html.TextNode {
			text += node.Data
			inCode := slices.ContainsFunc(slices.Collect(node.Ancestors()), func(n *html.Node) bool { return n.Data == "code" })
			active = active || !inCode && mention.MatchString(node.Data)
		}
		for _, attribute := range node.Attr {
			active = active || attribute.Key == "src" || attribute.Val == "mention"
		}
	}
	return text, active
}

func TestRenderedTextDoesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		render renderer
		rounds int
	}{"GFM": {renderGFM, 1500}, "Gitea": {renderGitea, 100}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, control := range []string{"@devboxes", "![a](https://example.com/a.png)"} {
				_, active := inspect(t, c.render(t, control))
				require.True(t, active, control)
			}
			random := rand.New(rand.NewPCG(1, 2))
			for range c.rounds {
				raw := randomMarkdown(random)
				inert := forge.Inert(raw)
				require.Equal(t, inert, forge.Inert(inert), "%q", raw)
				parts := []string{"Start.", inert, forge.Quote(raw), "Run " + forge.Code(raw), forge.CodeBlock(raw), ""}
				markdown := strings.Join(parts, "\n\n**Next**\n\n")
				page := c.render(t, markdown)
				_, active := inspect(t, page)
				require.False(t, active, "%q became %q, then %s", raw, markdown, page)
				require.Equal(t, len(parts)-1, strings.Count(page, "<strong>Next</strong>"), "%q became %q", raw, markdown)
			}
		})
	}
}

func TestPlainTextShowsAsWritten(t *testing.T) {
	t.Parallel()
	visible := func(s string) string {
		return strings.Join(strings.Fields(strings.NewReplacer("\u200b", "", "%40", "@").Replace(s)), " ")
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		raw := randomMarkdown(random)
		for _, markdown := range []string{forge.Quote(raw), forge.Code(raw), forge.CodeBlock(raw)} {
			text, _ := inspect(t, renderGFM(t, markdown))
			require.Equal(t, visible(raw), visible(text), "%q became %q", raw, markdown)
		}
	}
}

func BenchmarkInert(b *testing.B) {
	for name, unit := range map[string]string{"prose": "Adds a `check` for @ops.\n\n", "unpaired emphasis": "*a_ "} {
		markdown := strings.Repeat(unit, 250<<10/len(unit))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(markdown)))
			for b.Loop() {
				forge.Inert(markdown)
			}
		})
	}
}
