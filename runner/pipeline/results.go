package pipeline

import (
	"slices"

	"google.golang.org/protobuf/proto"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// answer is the summary of the Run's last agent. A note-taker's is not, nor a reviewer's of work
// that the Run itself did or published.
func (r *run) answer() (answer string) {
	published := false
	for _, result := range r.state.GetResults() {
		switch step := r.graph.Step(result.GetStep()); {
		case result.GetRun() != r.lease.GetRun():
		case step.Publish != nil:
			published = true
		case step.Agent == nil || step.Agent.Only != "":
		case !step.Agent.Review || !published && answer == "":
			answer = result.GetSummary()
		}
	}
	return answer
}

// results are the named results of the Run's steps. Where they are too large together, the latest are kept.
func (r *run) results() (results []*v1.RunResult) {
	for _, step := range r.state.GetResults() {
		for _, value := range step.GetResults() {
			if step.GetRun() == r.lease.GetRun() {
				results = append(results, &v1.RunResult{Step: step.GetStep(), Name: value.GetName(), Text: value.GetText(), List: value.GetList()})
			}
		}
	}
	for proto.Size(&v1.Run{Results: results}) > runnerv1.MaxResultBytes {
		results = slices.Delete(results, 0, 1)
	}
	return results
}
