package mask

import (
	"bytes"
	"io"
	"slices"
)

// chunkSize bounds what a writer copies of one large write.
const chunkSize = 32 << 10

type passThrough struct{ io.Writer }

func (passThrough) Close() error { return nil }

type writer struct {
	out io.Writer
	*scanner
	held     bytes.Buffer // the stream from released on
	released int64
	masking  bool   // the last byte released was a secret's
	ready    []byte // kept for its capacity
	err      error  // lasts, since output was lost
}

func (w *writer) Write(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, chunkSize) {
		if w.err != nil {
			break
		}
		w.held.Write(chunk)
		w.scan(chunk)
		if w.release(w.settled()); w.err == nil {
			n += len(chunk)
		}
	}
	return n, w.err
}

func (w *writer) Close() error {
	if w.err == nil {
		w.release(w.offset)
	}
	return w.err
}

// release passes on the stream up to the offset end.
func (w *writer) release(end int64) {
	w.ready = w.ready[:0]
	for w.released < end {
		next := span{end, end}
		if len(w.found) > 0 {
			next = w.found[0]
		}
		if next.start > w.released {
			w.ready = append(w.ready, w.take(min(next.start, end))...)
			w.masking = false
			continue
		}
		if !w.masking {
			w.ready = append(w.ready, Replacement...)
		}
		w.masking = true
		if w.take(min(next.end, end)); next.end <= end {
			w.found = w.found[1:]
		}
	}
	if len(w.ready) > 0 {
		_, w.err = w.out.Write(w.ready)
	}
}

func (w *writer) take(end int64) []byte {
	taken := w.held.Next(int(end - w.released))
	w.released = end
	return taken
}
