package pipeline

import (
	"cmp"
	"slices"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/blueprint"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// accept takes an agent's report.
func (v *visit) accept(report agent.Report) result {
	v.takeAnswers(report.Answers)
	res := result{outcome: report.Outcome, summary: report.Summary, findings: v.findingsOf(report)}
	if v.whole != nil { // it commits its own work, and the step describes all of it
		res.commitMessage, report.CommitMessage, report.Summary = v.log.clean(report.CommitMessage, maxSummary), "", ""
	}
	if report.Outcome != blueprint.Failed && slices.ContainsFunc(v.keeps, repository.unpublished) {
		v.describeChange(report)
	}
	for _, value := range report.Results {
		res.values = append(res.values, &v1.Result{Name: value.Name, Text: value.Text, List: value.List})
	}
	return res
}

// describeChange makes an agent's words the pull request's. It is only for work that there is to
// describe, so that neither the answer to a question nor a note in one folder replaces a description.
func (v *visit) describeChange(report agent.Report) {
	if v.step.Agent.Only != "" && v.state.GetDescription().GetSummary() != "" {
		report.Title, report.Summary = "", ""
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	was := v.state.GetDescription()
	v.state.Description = &runnerv1.Description{
		Title:         cmp.Or(v.log.clean(report.Title, maxTitle), was.GetTitle()),
		Summary:       cmp.Or(v.log.clean(report.Summary, maxSummary), was.GetSummary()),
		CommitMessage: cmp.Or(v.log.clean(report.CommitMessage, maxSummary), was.GetCommitMessage()),
	}
}
