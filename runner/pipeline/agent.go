package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/usage"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/harness"
	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	// saveEvery is about the most of an agent's work that a crash can lose.
	saveEvery = 30 * time.Second
	// maxTranscript leaves room in a checkpoint for the work. Past it, a resumed step starts a new
	// conversation on the files as they were.
	maxTranscript = 32 << 20
	// maxToolOutput is how many characters of a tool's result the log keeps.
	maxToolOutput = 8000
)

var apis = map[v1.ModelApi]model.API{
	v1.ModelApi_MODEL_API_MESSAGES:  model.Messages,
	v1.ModelApi_MODEL_API_RESPONSES: model.Responses,
	v1.ModelApi_MODEL_API_CHAT:      model.Chat,
}

func modelName(m *runnerv1.Model) string { return m.GetProvider().GetName() + "/" + m.GetId() }

// model returns the step's model. A harness has an entry of its own where the Blueprint's name for
// a model means another one to other steps.
func (v *visit) model() *runnerv1.Model {
	models, step := v.lease.GetModels(), v.step.Agent
	return cmp.Or(models[step.Harness+" "+step.Model], models[step.Model])
}

func (v *visit) agent(ctx context.Context) (result, error) {
	box, err := v.sandbox(ctx)
	if err != nil {
		return result{}, err
	}
	brief, err := v.brief(ctx)
	if err != nil {
		return result{}, err
	}
	if brief.Attachments, err = v.attach(ctx, box); err != nil {
		return result{}, err
	}
	work := v.builtIn
	if v.step.Agent.Harness != "" {
		work = v.harness
	}
	report, err := work(ctx, v.model(), box, brief)
	v.broken = ""
	if err != nil {
		return v.agentFailure(ctx, err)
	}
	return v.accept(report), nil
}

func (v *visit) builtIn(ctx context.Context, m *runnerv1.Model, box *sandbox.Sandbox, brief agent.Brief) (agent.Report, error) {
	client, err := model.New(v.endpoint(m))
	if err != nil {
		return agent.Report{}, err
	}
	config := v.agentConfig(m, box)
	config.Client, config.Act = client, v.act

	var snapshot func() agent.State
	saved := time.Now()
	config.Hooks.OnTurn = func(latest func() agent.State) {
		snapshot = latest
		v.saveMidway(ctx, &saved, func() { v.keepTranscript(m, latest()) })
	}
	report, err := agent.Run(ctx, config, brief, v.resumable(m))
	if err != nil && snapshot != nil {
		v.keepTranscript(m, snapshot())
	}
	return report, err
}

func (v *visit) endpoint(m *runnerv1.Model) model.Endpoint {
	return model.Endpoint{API: apis[m.GetProvider().GetApi()], URL: m.GetProvider().GetUrl(), Key: m.GetKey(), HTTP: v.host.Models}
}

// agentConfig is what the built-in agent and a harness have in common.
func (v *visit) agentConfig(m *runnerv1.Model, box *sandbox.Sandbox) agent.Config {
	config := agent.Config{
		Model: m.GetId(), Effort: v.step.Agent.Effort, Window: m.GetProvider().GetContextWindow(),
		CacheKey: v.lease.GetLease().GetRunId(), Mask: v.log.masker.String, Sandbox: agentSandbox{visit: v, box: box},
		Budget: v.left(), Left: v.left, Hooks: v.agentHooks(m), Collect: v.collect,
	}
	if p := m.GetPrice(); p != nil {
		config.Price = &usage.Price{
			Input: usage.Money(p.GetInputMicros()), Output: usage.Money(p.GetOutputMicros()),
			CacheRead: usage.Money(p.GetCacheReadMicros()), CacheWrite: usage.Money(p.GetCacheWriteMicros()),
		}
	}
	return config
}

// left is what the Run's agents have still to spend, between them.
func (r *run) left() agent.Budget {
	r.mu.Lock()
	defer r.mu.Unlock()
	budget := r.lease.GetBudget()
	left := agent.Budget{Turns: int(budget.GetTurns() - r.spent.GetTurns()), Tokens: budget.GetTokens() - r.spent.Tokens()}
	if budget.GetCostMicros() > 0 {
		left.Money = new(usage.Money(budget.GetCostMicros() - r.spent.GetCostMicros()))
	}
	return left
}

func (v *visit) spend(used *v1.Usage) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.spent.Add(used)
	if v.usage.Add(used); v.whole != nil {
		v.whole.usage.Add(used)
	}
}

func (v *visit) agentHooks(m *runnerv1.Model) agent.Hooks {
	return agent.Hooks{
		OnReply: func(reply agent.Reply) {
			used := &v1.Usage{
				Turns: 1, InputTokens: reply.Tokens.Input, OutputTokens: reply.Tokens.Output,
				CacheReadTokens: reply.Tokens.CacheRead, CacheWriteTokens: reply.Tokens.CacheWrite, CostMicros: (*int64)(reply.Cost),
			}
			v.spend(used)
			v.log.add(&v1.Event{Kind: &v1.Event_AgentTurn{AgentTurn: &v1.AgentTurn{Model: modelName(m), Text: reply.Text, Reasoning: reply.Reasoning, Usage: used}}})
		},
		OnCall: func(call agent.Call) {
			v.log.add(&v1.Event{Kind: &v1.Event_ToolCalled{ToolCalled: &v1.ToolCalled{Id: call.ID, Tool: call.Tool, Detail: call.Detail}}})
		},
		OnResult: func(res agent.Result) {
			ends := agent.NewOutput(maxToolOutput)
			fmt.Fprint(ends, res.Text)
			v.log.add(&v1.Event{Kind: &v1.Event_ToolReturned{ToolReturned: &v1.ToolReturned{Id: res.ID, Output: ends.String(), Failed: res.Failed}}})
		},
		OnNotice: func(text string) { v.log.note("%s", text) },
	}
}

// agentFailure tells what the model did, which ends the step, from what ends the Run.
func (v *visit) agentFailure(ctx context.Context, err error) (result, error) {
	quit, hasQuit := errors.AsType[*harness.QuitError](err)
	if hasQuit {
		err = fmt.Errorf("%w%s", err, v.raise(quit.Limit))
	}
	// Where the Blueprint has a way around this step, a provider's failure takes it too.
	_, avoidable := v.step.Next(blueprint.Failed)
	avoidable = avoidable && ctx.Err() == nil && !isFault(err) && !isPause(err)
	switch budget := v.lease.GetBudget(); {
	case errors.Is(err, agent.ErrTurnBudget):
		return result{}, v.overBudget("turns", strconv.Itoa(int(budget.GetTurns())))
	case errors.Is(err, agent.ErrTokenBudget):
		return result{}, v.overBudget("tokens", strconv.FormatInt(budget.GetTokens(), 10))
	case errors.Is(err, agent.ErrMoneyBudget):
		return result{}, v.overBudget("cost", usage.Money(budget.GetCostMicros()).String())
	case errors.Is(err, sandbox.ErrOutOfMemory):
		v.clear(v.desk)
		return failed("%v, and work since the last checkpoint is lost%s", err, v.raise(sandbox.LimitMemory)), nil
	case avoidable, hasQuit, errors.Is(err, errDismissed), errors.Is(err, agent.ErrStuck), errors.Is(err, agent.ErrRefused), errors.Is(err, model.ErrOverflow):
		objection, fatal := v.collect(ctx)
		if objection != nil {
			v.clear(v.desk)
			err = fmt.Errorf("%w; its work since the last checkpoint was dropped", err)
		}
		return failed("%v", err), fatal
	}
	return result{}, err
}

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

// saveMidway stores a checkpoint if the last is old, with whatever keep adds once the work is
// captured. It only warns if it fails: the agent may yet remove what is in the way.
func (v *visit) saveMidway(ctx context.Context, last *time.Time, keep func()) {
	if time.Since(*last) < saveEvery || ctx.Err() != nil {
		return
	}
	err := v.capture(ctx)
	if err == nil {
		keep()
		err = v.save()
	}
	*last = time.Now()
	if err != nil && ctx.Err() == nil {
		v.log.warn("No checkpoint was saved: %v", err)
	}
}

func (v *visit) keepTranscript(m *runnerv1.Model, state agent.State) {
	raw, err := json.Marshal(state)
	// The items of a step share the room.
	if err != nil || len(raw) > maxTranscript/max(1, min(len(v.state.GetProgress().GetItems()), maxAtOnce)) {
		v.setTranscript(nil)
		return
	}
	v.setTranscript(&runnerv1.Transcript{Model: modelName(m), State: raw})
}

func (v *visit) transcript() *runnerv1.Transcript {
	if v.whole != nil {
		return v.saved.GetTranscript()
	}
	return v.state.GetProgress().GetTranscript()
}

func (v *visit) setTranscript(transcript *runnerv1.Transcript) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.whole != nil {
		v.saved.Transcript = transcript
	} else {
		v.state.Progress.Transcript = transcript
	}
}

// resumable returns the conversation that an earlier attempt left, if this model can carry it on.
func (v *visit) resumable(m *runnerv1.Model) *agent.State {
	var state agent.State
	transcript := v.transcript()
	if transcript.GetModel() != modelName(m) || json.Unmarshal(transcript.GetState(), &state) != nil {
		return nil
	}
	v.log.note("The agent goes on from its last checkpoint, in a new sandbox")
	return &state
}
