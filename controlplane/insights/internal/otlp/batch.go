package otlp

import (
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	maxBatchSpans = 512
	// maxBatchBytes is under the megabyte that a proxy such as nginx takes by default.
	maxBatchBytes = 900_000
)

// Batcher gathers spans into requests of a bounded size.
type Batcher struct {
	// Skip is how many spans to leave out at the start.
	Skip int
	Send func([]*tracepb.Span) error

	spans []*tracepb.Span
	bytes int
}

// Add keeps a span, after sending those that it would not fit with.
func (b *Batcher) Add(span *tracepb.Span) error {
	if b.Skip > 0 {
		b.Skip--
		return nil
	}
	size := proto.Size(span)
	if len(b.spans) == maxBatchSpans || b.bytes+size > maxBatchBytes {
		if err := b.Flush(); err != nil {
			return err
		}
	}
	b.spans, b.bytes = append(b.spans, span), b.bytes+size
	return nil
}

// Flush sends what is kept.
func (b *Batcher) Flush() error {
	spans := b.spans
	if len(spans) == 0 {
		return nil
	}
	b.spans, b.bytes = nil, 0
	return b.Send(spans)
}
