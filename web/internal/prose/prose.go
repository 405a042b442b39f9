// Package prose turns untrusted text into HTML that can run nothing and load nothing.
package prose

import (
	"html"
	"net/url"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	markup "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Parsing some Markdown takes time by the square of these, so text past either is shown as it is.
const maxBytes, maxMarks = 64 << 10, 2000

// It has no parser for HTML, which so stays text, and none for link definitions, whose uses could
// repeat a long address without end.
var markdown = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewThematicBreakParser(), 200), util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400), util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600), util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800), util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100), util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300), util.Prioritized(parser.NewEmphasisParser(), 500),
		),
	)),
	goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), extension.Strikethrough, extension.Linkify),
	goldmark.WithRendererOptions(markup.WithHardWraps()),
)

// HTML renders Markdown. An image becomes a link to it, and only web addresses are links.
func HTML(untrusted string) string {
	source := []byte(Plain(untrusted))
	marks := 0
	for _, mark := range []string{"[", "*", ">", "|", "- ", "+ ", "~"} {
		marks += strings.Count(untrusted, mark)
	}
	if len(source) > maxBytes || marks > maxMarks {
		return `<p class="text">` + html.EscapeString(string(source)) + "</p>"
	}
	document := markdown.Parser().Parse(text.NewReader(source))
	var links []ast.Node
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if heading, ok := node.(*ast.Heading); ok && entering {
			heading.Level = 3 // the page's outline is not the writer's
		} else if entering && slices.Contains([]ast.NodeKind{ast.KindLink, ast.KindImage, ast.KindAutoLink}, node.Kind()) {
			links = append(links, node)
		}
		return ast.WalkContinue, nil
	})
	for _, link := range links {
		tame(link, source)
	}
	var out strings.Builder
	_ = markdown.Renderer().Render(&out, source, document) // a Builder cannot fail
	return out.String()
}

// tame replaces a link or an image with a plain link, or with its words.
func tame(node ast.Node, source []byte) {
	link := ast.NewLink()
	switch old := node.(type) {
	case *ast.Link:
		link.Destination = old.Destination
	case *ast.Image:
		link.Destination = old.Destination
	case *ast.AutoLink:
		link.Destination = old.URL(source)
		old.AppendChild(old, ast.NewString(old.Label(source)))
	}
	if !node.HasChildren() {
		node.AppendChild(node, ast.NewString(link.Destination))
	}
	parent, linked := node.Parent(), IsWeb(string(link.Destination))
	for child := node.FirstChild(); child != nil; child = node.FirstChild() {
		if linked {
			link.AppendChild(link, child)
		} else {
			parent.InsertBefore(parent, node, child)
		}
	}
	if link.SetAttributeString("rel", []byte("noreferrer nofollow")); linked {
		parent.InsertBefore(parent, node, link)
	}
	parent.RemoveChild(parent, node)
}

// IsWeb reports whether an address is safe to link to.
func IsWeb(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "https" || parsed.Scheme == "http")
}

var unsafe = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\ufffd",
	// These reorder text, so that a line could read otherwise than it runs.
	"\u202a", "<U+202A>", "\u202b", "<U+202B>", "\u202c", "<U+202C>", "\u202d", "<U+202D>", "\u202e", "<U+202E>",
	"\u2066", "<U+2066>", "\u2067", "<U+2067>", "\u2068", "<U+2068>", "\u2069", "<U+2069>")

// Plain drops a terminal's escape sequences from output. The result is still text, to be escaped.
func Plain(output string) string {
	return ansi.Strip(unsafe.Replace(strings.ToValidUTF8(output, "\ufffd")))
}

// Exact is Plain for what a person is to judge, such as code: it hides nothing.
func Exact(code string) string { return Plain(strings.ReplaceAll(code, "\x1b", "\u241b")) }
