package pipeline

import (
	"slices"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// maxInHand keeps $DEVBOXES_MESSAGE under the 128 KiB that Linux allows one variable.
const maxInHand = 120_000

// firstRun returns the earliest Run whose messages this one takes up. A Run that failed with no
// step finished, as for a wrong key, leaves what it was asked to the next. A cancelled one does not.
func (r *run) firstRun() int32 {
	var worked int32
	for _, result := range r.state.GetResults() {
		worked = max(worked, result.GetRun())
	}
	size := 0
	for _, m := range slices.Backward(r.lease.GetMessages()) {
		size += len(m.GetText())
		if m.GetRun() < r.lease.GetRun() && (m.GetRun() <= worked || m.GetCancelled() || size > maxInHand) {
			return m.GetRun() + 1
		}
	}
	return 1
}

// atStart reports whether this Run works on the task itself.
func (r *run) atStart() bool { return r.state.GetProgress().GetFirstRun() == 1 }

func (r *run) inHand(m *runnerv1.Message) bool {
	return m.GetRun() >= r.state.GetProgress().GetFirstRun()
}

// message is what this Run was asked: the task, follow-ups or both, in order.
func (r *run) message() string {
	var texts []string
	for _, m := range r.lease.GetMessages() {
		if r.inHand(m) {
			texts = append(texts, m.GetText())
		}
	}
	return paragraphs(texts...)
}
