package forge

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxBackticks is the longest run that GitHub takes as a code span's delimiter.
const maxBackticks = 80

var (
	// Emphasis is left out: it has no bearing on what is code, and can take quadratic time.
	markdownParser = goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(parser.DefaultBlockParsers()...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 1), util.Prioritized(parser.NewLinkParser(), 2),
			util.Prioritized(parser.NewAutoLinkParser(), 3), util.Prioritized(parser.NewRawHTMLParser(), 4),
		),
	))).Parser()

	fenceRun = regexp.MustCompile("```+|~~~+")
)

// A span is a range of bytes in some Markdown.
type span struct {
	start, stop int
	// joined is set for a code span on several lines, to the same on one. Each forge has its own
	// ways to part a paragraph's lines (footnotes, definitions, formulas), which would open it.
	joined string
}

// findCode returns the code in source, in order and with its delimiters, and the fence that is
// missing if the last block never ends.
func findCode(source string) (code []span, openFence string) {
	add := func(s span) {
		if len(code) == 0 || s.start >= code[len(code)-1].stop {
			code = append(code, s)
		}
	}
	_ = ast.Walk(markdownParser.Parse(text.NewReader([]byte(source))), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.CodeSpan:
			if s, ok := codeSpan(source, node); ok {
				add(s)
			}
		case *ast.CodeBlock:
			if lines := node.Lines(); lines.Len() > 0 {
				add(span{start: lines.At(0).Start, stop: lines.At(lines.Len() - 1).Stop})
			}
		case *ast.FencedCodeBlock:
			s, missing := fencedBlock(source, node)
			add(s)
			if node.Parent().Kind() == ast.KindDocument { // any other ends with its list or quote
				openFence = missing
			}
		}
		return ast.WalkContinue, nil
	})
	return code, openFence
}

func codeSpan(source string, node *ast.CodeSpan) (span, bool) {
	last, ok := node.LastChild().(*ast.Text)
	if !ok {
		return span{}, false
	}
	opening := source[node.Pos():]
	ticks := len(opening) - len(strings.TrimLeft(opening, "`"))
	toClosing := strings.IndexByte(source[last.Segment.Stop:], '`')
	if ticks == 0 || ticks > maxBackticks || toClosing < 0 {
		return span{}, false
	}
	s := span{start: node.Pos(), stop: last.Segment.Stop + toClosing + ticks}
	if !strings.Contains(source[s.start:s.stop], "\n") {
		return s, true
	}
	var content strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		if line, ok := child.(*ast.Text); ok {
			content.WriteString(source[line.Segment.Start:line.Segment.Stop])
		}
	}
	s.joined = Code(content.String())
	return s, s.joined != ""
}

func fencedBlock(source string, node *ast.FencedCodeBlock) (s span, missingFence string) {
	lineAt := func(start int) string {
		if n := strings.IndexByte(source[start:], '\n'); n >= 0 {
			return source[start : start+n+1]
		}
		return source[start:]
	}
	s.start = strings.LastIndexByte(source[:min(node.Pos(), len(source))], '\n') + 1
	opening := lineAt(s.start)
	s.stop = s.start + len(opening)
	if lines := node.Lines(); lines.Len() > 0 {
		s.stop = lines.At(lines.Len() - 1).Stop
	}
	fence, next := fenceRun.FindString(opening), lineAt(s.stop)
	if closing := strings.TrimRight(strings.TrimLeft(next, " \t>"), " \t\n"); closing != fenceRun.FindString(closing) || !strings.HasPrefix(closing, fence) {
		return s, fence
	}
	s.stop += len(next)
	return s, ""
}
