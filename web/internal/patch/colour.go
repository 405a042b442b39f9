package patch

import (
	"path"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// colourLimit bounds a page's colouring, since a lexer's patterns can be made to crawl.
const colourLimit = 500 * time.Millisecond

// Span is some code of one class, as the style sheet names them.
type Span struct{ Class, Text string }

// Colour gives Spans to the page's rows, as far as it gets in its time.
func (r *Reader) Colour() {
	deadline := time.Now().Add(colourLimit)
	for _, file := range r.Files {
		if len(file.Rows) == 0 || time.Now().After(deadline) {
			continue
		}
		lexer := lexers.Match(path.Base(file.Path))
		if lexer == nil {
			continue
		}
		// Each side of a hunk is lexed whole, so that a comment or a string of many lines is seen as one.
		var before, after []*Row
		for i := range file.Rows {
			switch row := &file.Rows[i]; row.Kind {
			case Kept:
				before, after = append(before, row), append(after, row)
			case Added:
				after = append(after, row)
			case Removed:
				before = append(before, row)
			case Remark:
				colour(lexer, deadline, before, after)
				before, after = nil, nil
			}
		}
		colour(lexer, deadline, before, after)
	}
}

func colour(lexer chroma.Lexer, deadline time.Time, sides ...[]*Row) {
	for _, rows := range sides {
		var source strings.Builder
		for _, row := range rows {
			source.WriteString(row.Text + "\n")
		}
		next, err := lexer.Tokenise(nil, source.String())
		var spans []Span
		for err == nil && len(rows) > 0 && time.Now().Before(deadline) {
			token := next()
			if token == chroma.EOF {
				break
			}
			for piece := range strings.Lines(token.Value) {
				text, ended := strings.CutSuffix(piece, "\n")
				if spans = extend(spans, Span{class(token.Type), text}); ended && len(rows) > 0 {
					rows[0].take(spans)
					rows, spans = rows[1:], nil
				}
			}
		}
	}
}

func extend(spans []Span, span Span) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].Class == span.Class {
		spans[last].Text += span.Text
		return spans
	}
	return append(spans, span)
}

// take refuses Spans that are not the row's text, so that no lexer can hide code from a reviewer.
func (r *Row) take(spans []Span) {
	var text strings.Builder
	for _, span := range spans {
		text.WriteString(span.Text)
	}
	if text.String() == r.Text {
		r.spans = spans
	}
}

func class(token chroma.TokenType) string {
	switch {
	case token.InCategory(chroma.Keyword), token == chroma.NameTag:
		return "k"
	case token.InSubCategory(chroma.LiteralString):
		return "s"
	case token.InSubCategory(chroma.LiteralNumber), token == chroma.NameConstant:
		return "n"
	case token.InCategory(chroma.Comment):
		return "c"
	case token == chroma.NameFunction, token == chroma.NameClass, token == chroma.NameBuiltin, token == chroma.NameAttribute:
		return "f"
	}
	return ""
}
