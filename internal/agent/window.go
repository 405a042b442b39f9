package agent

// window is a model's context window in tokens. Everything that must fit in it is sized from it.
type window int64

const (
	// assumedWindow stands in for an unknown one, until an overflow shows it to be smaller.
	assumedWindow window = 128_000
	// maxContext compacts even the largest windows, since every turn pays for the whole conversation.
	maxContext = 300_000
	// longestReply is the most that a model writes in one turn when given no limit.
	longestReply = 128_000
	// The bounds of one tool result, in bytes.
	minResult = 4 << 10
	maxResult = 32 << 10
)

func newWindow(tokens int64) window {
	if tokens <= 0 {
		return assumedWindow
	}
	return window(tokens)
}

// reply is the room kept for one turn's output, reasoning included.
func (w window) reply() int64 { return max(int64(w)/8, minReply) }

// outputLimit is a request's MaxTokens, given the room that the budget leaves. Where neither is
// tight it is 0, since the client knows better what each model accepts.
func (w window) outputLimit(room int64) int64 {
	if w >= assumedWindow && room >= longestReply {
		return 0
	}
	return min(w.reply(), room, longestReply/2)
}

// full is the size at which to compact: early enough to leave room for writing the handover.
func (w window) full() int64 { return min(int64(w)*7/10, maxContext) }

// result is the size limit of one tool result, in bytes.
func (w window) result() int { return int(min(max(w/4, minResult), maxResult)) }

// shrunk returns a better guess, after a request of that size did not fit together with its reply.
func (w window) shrunk(size int64) window { return min(w, window(size+w.reply())) * 9 / 10 }
