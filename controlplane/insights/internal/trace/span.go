package trace

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/devboxes/devboxes/controlplane/insights/internal/otlp"
)

const (
	maxNameBytes = 300
	maxTextBytes = 16 << 10
)

// span is one that has not ended.
type span struct {
	*tracepb.Span
	at place
	// input, output and reasoning are content. Only Builder.end lets them into the Span.
	input, reasoning string
	output           []byte
	// idle is when a step's agent last had all that it needed to call its model.
	idle time.Time
}

// place tells apart the spans that are open at once. Only a tool's has a call.
type place struct {
	step, item, call string
	isTool           bool
}

// start begins a span. No event begins more than one, so its sequence number makes the span's id.
func (b *Builder) start(parent *span, sequence int64, at time.Time, name string) *span {
	id := sha256.Sum256(binary.BigEndian.AppendUint64(b.run.ID[:], uint64(sequence)))
	s := &span{idle: at, Span: &tracepb.Span{
		TraceId: b.run.ID[:], SpanId: id[:8], Name: clip(name, maxNameBytes), Kind: tracepb.Span_SPAN_KIND_INTERNAL, StartTimeUnixNano: nanos(at),
	}}
	if parent != nil {
		s.ParentSpanId = parent.GetSpanId()
	}
	// Langfuse filters a span by its own attributes, and not by its root's.
	s.set(
		otlp.String("session.id", b.run.Session), otlp.String("devboxes.project", b.run.Project), otlp.String("devboxes.blueprint", b.run.Blueprint),
		otlp.String("langfuse.trace.metadata.project", b.run.Project), otlp.String("langfuse.trace.metadata.blueprint", b.run.Blueprint),
	)
	return s
}

// end finishes a span, no earlier than it began: a Runner's clock is its own.
func (b *Builder) end(s *span, at time.Time) {
	s.EndTimeUnixNano = max(nanos(at), s.GetStartTimeUnixNano())
	if b.run.Content {
		s.setText("input.value", s.input)
		s.setText("output.value", string(s.output[max(len(s.output)-maxTextBytes, 0):]))
		s.setText("devboxes.reasoning", s.reasoning)
	}
	b.ended = append(b.ended, s.Span)
}

func (s *span) set(attributes ...*commonpb.KeyValue) {
	s.Attributes = append(s.Attributes, attributes...)
}

func (s *span) setName(key, name string) { s.setText(key, clip(name, maxNameBytes)) }

func (s *span) setText(key, text string) {
	if text != "" {
		s.set(otlp.String(key, clip(text, maxTextBytes)))
	}
}

// print adds to the output, of which the end is kept: that is where a command says how it went.
func (s *span) print(text string) {
	s.output = append(s.output, text[max(len(text)-maxTextBytes, 0):]...)
	if len(s.output) > 2*maxTextBytes {
		s.output = append(s.output[:0], s.output[len(s.output)-maxTextBytes:]...)
	}
}

func (s *span) fail(kind string) {
	s.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: kind}
	s.set(otlp.String("error.type", kind))
}

// clip returns whole characters, in memory of their own.
func clip(text string, most int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), most)], ""))
}

func nanos(t time.Time) uint64 { return uint64(max(t.UnixNano(), 1)) }
