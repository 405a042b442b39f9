package prose_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"github.com/devboxes/devboxes/web/internal/prose"
)

// The command line overrides these.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	_ = flag.Set("rapid.nofailfile", "true")
}

func TestMarkdownKeepsItsWordsAndLosesItsPowers(t *testing.T) {
	const link = `<a href="https://example.com/a" rel="noreferrer nofollow">`
	for source, want := range map[string]string{
		"**bold** and `code`":              "<p><strong>bold</strong> and <code>code</code></p>",
		"# Title":                          "<h3>Title</h3>",
		"<script>alert(1)</script>":        "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>",
		"a Vec<T> b":                       "<p>a Vec&lt;T&gt; b</p>",
		"![chart](https://example.com/a)":  "<p>" + link + "chart</a></p>",
		"![](https://example.com/a)":       "<p>" + link + "https://example.com/a</a></p>",
		"see https://example.com/a":        "<p>see " + link + "https://example.com/a</a></p>",
		"[click](javascript:alert(1))":     "<p>click</p>",
		"[click](/o/acme/organization)":    "<p>click</p>",
		"\x1b[31mred\x1b[0m \u202eesrever": "<p>red &lt;U+202E&gt;esrever</p>",
	} {
		assert.Equal(t, want, strings.TrimSpace(prose.HTML(source)), source)
	}
}

func TestMarkdownThatIsSlowToParseIsShownAsItIs(t *testing.T) {
	for _, source := range []string{strings.Repeat("[", 5000), strings.Repeat("> ", 5000), strings.Repeat("a ", 40_000)} {
		assert.Equal(t, `<p class="text">`+html.EscapeString(source)+"</p>", prose.HTML(source))
	}
}

func TestNoMarkdownGivesAnElementThatRunsOrLoads(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"![", "[", "](", ")", "]: ", "<", ">", "\"", "`", "```", "\n", "\n\n", "|", "-|-", "*", " ", "&#", "\\",
		"https://example.com/a", "javascript:x", "data:text/html,x", "//example.com", "<img src=x onerror=x>", "<a hx-get=/>", "name@example.com",
	})
	rapid.Check(t, func(t *rapid.T) {
		page, err := html.Parse(strings.NewReader(prose.HTML(strings.Join(rapid.SliceOfN(pieces, 1, 30).Draw(t, "pieces"), ""))))
		require.NoError(t, err)
		for node := range page.Descendants() {
			if node.Type != html.ElementNode {
				continue
			}
			require.Contains(t, strings.Fields("html head body p br hr a em strong del code pre ul ol li blockquote h3 table thead tbody tr th td"), node.Data)
			for _, attribute := range node.Attr {
				require.Contains(t, []string{"href", "rel", "class", "align", "start"}, attribute.Key)
				require.True(t, attribute.Key != "href" || strings.HasPrefix(attribute.Val, "https://"), attribute.Val)
			}
		}
	})
}
