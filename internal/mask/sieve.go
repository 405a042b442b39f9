package mask

import (
	"encoding/binary"
	"math/bits"
)

const (
	gram = 4 // bytes in a sample
	// maxWindow is less than a full line, and small enough that little is scanned around a hit.
	maxWindow = 24
	// bitsPerGram makes about one sample in 256 a false hit, until the table is at its largest.
	bitsPerGram, minBits, maxBits = 256, 1 << 18, 1 << 24
)

// sieve finds the stretches of a stream that no pattern can touch, from a sample every few bytes.
// Any window bytes in a row hold a whole sample, so a pattern's bytes are all near a sample that
// is a piece of it.
type sieve struct {
	pieces []uint64 // a set of hashes
	shift  uint8
	stride int
	// reach is how far from such a sample a pattern's byte can be: the rest of its own window, a
	// fold, and then less than another window.
	reach int
}

func newSieve(plain, wrapped []string) *sieve {
	window, length := maxWindow, 0
	for _, pattern := range plain {
		window, length = min(window, len(pattern)), length+len(pattern)
	}
	for _, pattern := range wrapped { // a fold leaves half of it on one side
		window, length = min(window, (len(pattern)+1)/2), length+len(pattern)
	}
	order := bits.Len(uint(min(max(length*bitsPerGram, minBits), maxBits) - 1))
	s := &sieve{pieces: make([]uint64, 1<<order/64), shift: uint8(32 - order), stride: window - gram + 1, reach: 2*window + len("\r\n")}
	for _, patterns := range [][]string{plain, wrapped} {
		for _, pattern := range patterns {
			for rest := []byte(pattern); len(rest) >= gram; rest = rest[1:] {
				word, bit := s.place(rest)
				s.pieces[word] |= bit
			}
		}
	}
	return s
}

func (s *sieve) place(sample []byte) (word uint32, bit uint64) {
	const golden = 0x9e3779b1 // Knuth's multiplicative hash
	hash := binary.LittleEndian.Uint32(sample) * golden >> (s.shift % 32)
	return hash / 64, 1 << (hash % 64)
}

// next returns the offset of the first sample, from the one at from on, that may be a piece of a
// pattern, or len(p).
func (s *sieve) next(p []byte, from int) int {
	for i := from; i+gram <= len(p); i += s.stride {
		if word, bit := s.place(p[i : i+gram]); s.pieces[word]&bit != 0 {
			return i
		}
	}
	return len(p)
}
