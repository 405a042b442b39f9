package mask

// The widths at which tools fold base64: MIME and coreutils, and PEM and OpenSSL.
const mimeWidth, pemWidth = 76, 64

// lineMemory is how many bytes decide whether the next is a fold: a full line and a carriage return.
const lineMemory = mimeWidth + 1

var inBase64 = func() (set [256]bool) {
	for _, b := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_") {
		set[b] = true
	}
	return set
}()

// A span is a range of offsets in a stream.
type span struct{ start, end int64 }

// scanner finds the secrets in one stream.
type scanner struct {
	*Masker
	offset int64  // of the next byte
	found  []span // in order, none touching

	plainState, wrappedState state
	// fed has the offsets of the last bytes that the wrapped automaton saw, since it skips folds.
	fed []int64
	// run counts the base64 characters that end the line so far, and column all of them.
	run, column int
	inFold      bool // the last byte was a fold's carriage return
}

func (m *Masker) scanner() *scanner { return &scanner{Masker: m} }

// scan runs the automata only near the sieve's hits, and near the ends of p, which a secret may cross.
func (s *scanner) scan(p []byte) {
	reach := s.sieve.reach
	for done, hit := 0, 0; done < len(p); hit = s.sieve.next(p, hit+s.sieve.stride) {
		if start := hit - reach; start-done > lineMemory {
			s.skip(p[done:start])
			done = start
		}
		end := min(hit+reach, len(p))
		s.step(p[done:end])
		done = end
	}
}

// skip passes over more than lineMemory bytes, none of them a secret's.
func (s *scanner) skip(p []byte) {
	s.offset += int64(len(p))
	s.plainState, s.wrappedState, s.fed = root, root, s.fed[:0]
	s.run, s.column, s.inFold = 0, 0, false
	for _, b := range p[len(p)-lineMemory:] {
		s.isFold(b)
	}
}

func (s *scanner) step(p []byte) {
	for _, b := range p {
		s.offset++
		s.plainState = s.plain.next(s.plainState, b)
		if length := s.plain.nodes[s.plainState].match; length > 0 {
			s.report(s.offset - int64(length))
		}
		if !s.isFold(b) {
			s.feedWrapped(b)
		}
	}
}

// isFold reports whether b is part of the line break after a full line of base64. If every line
// break could be a fold, any line that ended with a secret's first letter would wait for the next.
func (s *scanner) isFold(b byte) bool {
	afterReturn := s.inFold
	s.inFold = false
	if inBase64[b] {
		s.run++
		s.column++
		return false
	}
	full := s.run >= mimeWidth || s.run == pemWidth && s.column == pemWidth
	s.run = 0
	s.column++
	switch b {
	case '\r':
		s.inFold = full
		return full
	case '\n':
		s.column = 0
		return full || afterReturn
	}
	return false
}

func (s *scanner) feedWrapped(b byte) {
	s.wrappedState = s.wrapped.next(s.wrappedState, b)
	if s.wrappedState == root {
		s.fed = s.fed[:0]
		return
	}
	n := &s.wrapped.nodes[s.wrappedState]
	s.fed = append(s.fed, s.offset-1)
	if depth := int(n.depth); len(s.fed) > 2*depth {
		s.fed = append(s.fed[:0], s.fed[len(s.fed)-depth:]...)
	}
	if n.match > 0 {
		s.report(s.fed[len(s.fed)-int(n.match)])
	}
}

// report records a secret from start up to the last byte scanned.
func (s *scanner) report(start int64) {
	for last := len(s.found) - 1; last >= 0 && s.found[last].end >= start; last-- {
		start = min(start, s.found[last].start)
		s.found = s.found[:last]
	}
	s.found = append(s.found, span{start, s.offset})
}

// settled returns the offset before which no further secret can start.
func (s *scanner) settled() int64 {
	offset := s.offset - int64(s.plain.open(s.plainState))
	if open := s.wrapped.open(s.wrappedState); open > 0 {
		return min(offset, s.fed[len(s.fed)-open])
	}
	return offset
}
