package controlplane_test

import (
	"fmt"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/usage"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const twoModels = `name: two
steps:
  plan: {agent: {instructions: Plan., model: fast}, next: build}
  build: {agent: {instructions: Build.}}
`

func (p *person) provider(name string, contextWindow int64) {
	p.t.Helper()
	call(p.t, p.AddProvider, &v1.AddProviderRequest{
		Provider: &v1.Provider{Name: name, Api: v1.ModelApi_MODEL_API_MESSAGES, ContextWindow: contextWindow}, Key: "\ufeff" + name + "-key\r\n",
	})
}

// models returns what a new Session of the only Project is given.
func (n *runner) models(p *person) map[string]*runnerv1.Model {
	n.t.Helper()
	p.create("Work")
	return n.claim().GetModels()
}

func TestAProvidersURLMeansWhatItWouldToTheRunner(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	const host = "https://llm.example.com"
	apis := map[model.API]v1.ModelApi{model.Messages: v1.ModelApi_MODEL_API_MESSAGES, model.Responses: v1.ModelApi_MODEL_API_RESPONSES, model.Chat: v1.ModelApi_MODEL_API_CHAT}
	adding := func(api model.API, url, key string) *v1.AddProviderRequest {
		return &v1.AddProviderRequest{Provider: &v1.Provider{Name: "llm", Api: apis[api], Url: url}, Key: key}
	}
	for _, c := range []struct {
		api                 model.API
		typed, stored, base string
	}{
		{model.Chat, "llm.example.com", host + "/v1", host + "/v1"},
		{model.Chat, " HTTPS://LLM.example.com:443/v1/chat/completions/\n", host + "/v1", host + "/v1"},
		{model.Chat, host + "/chat/completions", host + "/chat/completions", host},
		{model.Responses, host + "/openai/", host + "/openai/v1", host + "/openai/v1"},
		{model.Messages, host + "/v1/messages", host, host},
	} {
		stored := call(t, p.AddProvider, adding(c.api, c.typed, "")).GetProvider().GetUrl()
		assert.Equal(t, c.stored, stored, c.typed)
		base, err := model.BaseURL(c.api, stored)
		require.NoError(t, err)
		assert.Equal(t, c.base, base, c.typed)
	}
	assert.Len(t, call(t, p.ListProviders, &v1.ListProvidersRequest{}).GetProviders(), 1)

	for words, req := range map[string]*v1.AddProviderRequest{
		"use --api chat":     adding(model.Messages, host+"/v1/chat/completions", "key"),
		"https://":           adding(model.Chat, "ftp://llm.example.com", "key"),
		"needs a key":        adding(model.Messages, " ", "\n"),
		"copy the key again": adding(model.Chat, host, "Bearer key"),
		"provider.api":       adding("", host, "key"),
	} {
		refused(t, connect.CodeInvalidArgument, words, p.AddProvider, req)
	}
}

func TestWhichModelsAProjectGets(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	n := p.runner("one")
	p.commit(twoModels)
	p.project(&v1.Project{Name: "api", Blueprint: "two"})
	gets := func(strong, fast string) map[string]*runnerv1.Model {
		t.Helper()
		models := n.models(p)
		for role, want := range map[string]string{"strong": strong, "fast": fast} {
			assert.Regexp(t, want, models[role].GetKey()+" "+models[role].GetId(), role)
		}
		return models
	}
	task := &v1.CreateSessionRequest{Task: "Work"}

	refused(t, connect.CodeFailedPrecondition, "ANTHROPIC_API_KEY", p.CreateSession, task)
	p.provider("other", 0)
	refused(t, connect.CodeFailedPrecondition, "devboxes project update api --model other/MODEL", p.CreateSession, task)
	assert.Empty(t, call(t, p.ListSessions, &v1.ListSessionsRequest{}).GetSessions())

	for _, provider := range []string{"openai", "anthropic"} {
		p.provider(provider, 0)
		models := gets("^"+provider+"-key ", "^"+provider+"-key ")
		assert.Greater(t, models["strong"].GetPrice().GetOutputMicros(), models["fast"].GetPrice().GetOutputMicros())
		assert.Positive(t, models["fast"].GetPrice().GetOutputMicros(), "every default model has a price")
	}
	call(t, p.UpdateProject, updating(&v1.Project{Name: "api", Model: "OTHER/acme/Large"}, "model"))
	gets("^other-key acme/Large$", "^other-key acme/Large$")
	call(t, p.UpdateProject, updating(&v1.Project{Name: "api", FastModel: "openai/small"}, "fast_model"))
	gets("^other-key acme/Large$", "^openai-key small$")

	call(t, p.DeleteProvider, &v1.DeleteProviderRequest{Name: "Other"})
	refused(t, connect.CodeFailedPrecondition, "devboxes provider add other", p.CreateSession, task)
	refused(t, connect.CodeFailedPrecondition, "devboxes provider add other", p.SendMessage, &v1.SendMessageRequest{Key: "API-1", Text: "More"})
}

func TestAMoneyBudgetNeedsAPrice(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	n := p.runner("one")
	p.provider("vllm", 0)
	p.project(&v1.Project{Name: "api", Model: "vllm/qwen3"})
	assert.Nil(t, n.models(p)["strong"].GetPrice(), "unpriced is not free")

	earlier := p.create("Queued before the budget")
	call(t, p.UpdateProject, updating(&v1.Project{Name: "api", Budget: &v1.Budget{CostMicros: 5_000_000}}, "budget"))
	const fix = "devboxes price set vllm/qwen3"
	refused(t, connect.CodeFailedPrecondition, fix, p.CreateSession, &v1.CreateSessionRequest{Task: "Work"})
	n.findsNothing()
	assert.Contains(t, p.run(earlier, 1).GetReason(), fix)

	call(t, p.SetPrice, &v1.SetPriceRequest{Price: &v1.Price{Model: "VLLM/qwen3", InputMicros: 3, OutputMicros: 9, CacheReadMicros: new(int64(0))}})
	want := &v1.Price{Model: "vllm/qwen3", InputMicros: 3, OutputMicros: 9, CacheReadMicros: new(int64(0)), CacheWriteMicros: new(int64(3))}
	assertProto(t, want, n.models(p)["strong"].GetPrice())
	listed := call(t, p.ListPrices, &v1.ListPricesRequest{})
	assertProto(t, want, listed.GetPrices()[0])
	assert.Len(t, listed.GetPrices(), 1+len(usage.Listings()))
	assert.Equal(t, usage.PricesDate, listed.GetBuiltinDate())

	call(t, p.DeletePrice, &v1.DeletePriceRequest{Model: "vllm/qwen3"})
	refused(t, connect.CodeFailedPrecondition, fix, p.CreateSession, &v1.CreateSessionRequest{Task: "Work"})
}

func TestABuiltInPriceHoldsOnlyUpToItsContextWindow(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	n := p.runner("one")
	listing := usage.Listings()[0]
	listed := listing.ContextWindow
	p.project(&v1.Project{Name: "api", Model: "llm/" + listing.Model})
	check := func(set, want int64, builtin bool) {
		t.Helper()
		p.provider("llm", set)
		got := n.models(p)["strong"]
		assert.Equal(t, want, got.GetProvider().GetContextWindow(), fmt.Sprint("given ", set))
		assert.Equal(t, builtin, got.GetPrice().GetBuiltin())
	}
	check(0, listed, true)
	check(listed/2, listed/2, true)
	check(listed*2, listed, true)

	call(t, p.SetPrice, &v1.SetPriceRequest{Price: &v1.Price{Model: "llm/" + listing.Model, InputMicros: 1}})
	check(listed*2, listed*2, false)
	check(0, listed, false)
	call(t, p.UpdateProject, updating(&v1.Project{Name: "api", Model: "llm/unlisted"}, "model"))
	check(listed*2, listed*2, false)
}
