package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/usage"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// maker is a provider that is known by name, with the harness that speaks its API.
type maker struct {
	provider, strong, fast string
	api                    model.API
	harness                string
}

// defaults are the models of a Project that names none: from a harness's maker, or else from the
// first provider that exists.
var defaults = []maker{
	{"anthropic", "claude-opus-5-5", "claude-haiku-5-5", model.Messages, blueprint.ClaudeCode},
	{"openai", "gpt-6.2-sol", "gpt-6-luna", model.Responses, blueprint.Codex},
}

func (m maker) model(wanted string) modelName {
	if wanted == blueprint.FastModel {
		return modelName{provider: m.provider, id: m.fast}
	}
	return modelName{provider: m.provider, id: m.strong}
}

// modelName is PROVIDER/MODEL. The model's id may have slashes of its own.
type modelName struct{ provider, id string }

func (n modelName) String() string { return n.provider + "/" + n.id }

// TidyModel checks PROVIDER/MODEL and returns its one spelling.
func TidyModel(text string) (string, error) {
	name, err := parseModel(text)
	return name.String(), err
}

func parseModel(text string) (modelName, error) {
	provider, id, _ := strings.Cut(strings.TrimSpace(text), "/")
	if provider == "" || id == "" || strings.ContainsFunc(provider+id, unicode.IsSpace) {
		return modelName{}, refuse.Invalid("%q is not a model's name; write PROVIDER/MODEL, such as %s/%s", text, defaults[0].provider, defaults[0].strong)
	}
	return modelName{provider: strings.ToLower(provider), id: id}, nil
}

// Resolve returns each model that a Blueprint's agents name, with its key, or says what is missing.
// Where a name means another model to a harness than to other steps, that one is under "HARNESS NAME".
func (s *Service) Resolve(ctx context.Context, q *db.Queries, organization uuid.UUID, p *v1.Project, b *blueprint.Blueprint) (map[string]*runnerv1.Model, error) {
	steps := slices.DeleteFunc(slices.Clone(b.Steps), func(step *blueprint.Step) bool { return step.Agent == nil })
	if len(steps) == 0 {
		return nil, nil
	}
	providers, err := q.ListProviders(ctx, organization)
	if err != nil {
		return nil, err
	}
	// The built-in agent's steps come first, and so get the plain names.
	slices.SortStableFunc(steps, func(a, b *blueprint.Step) int { return cmp.Compare(a.Agent.Harness, b.Agent.Harness) })
	models, names := map[string]*runnerv1.Model{}, map[string]modelName{}
	for _, step := range steps {
		name, err := choose(step, p, providers)
		if err != nil {
			return nil, err
		}
		key := step.Agent.Model
		if models[key] != nil && names[key] != name {
			key = step.Agent.Harness + " " + key
		}
		if models[key] != nil {
			continue
		}
		resolved, err := s.model(ctx, q, name, providers)
		if err != nil {
			return nil, err
		}
		if resolved.GetPrice() == nil && p.GetBudget().GetCostMicros() > 0 {
			return nil, refuse.NotReady("%s has no price, so the Project's limit on cost cannot be kept; "+
				"give it one with `devboxes price set %[1]s --input DOLLARS --output DOLLARS`", name)
		}
		models[key], names[key] = resolved, name
	}
	return models, nil
}

func choose(step *blueprint.Step, p *v1.Project, providers []db.Provider) (modelName, error) {
	wanted := step.Agent.Model
	name := wanted
	switch wanted {
	case blueprint.StrongModel:
		name = p.GetModel()
	case blueprint.FastModel:
		name = cmp.Or(p.GetFastModel(), p.GetModel())
	}
	if step.Agent.Harness != "" {
		return chooseForHarness(step, name, providers)
	}
	if name != "" {
		return parseModel(name)
	}
	for _, d := range defaults {
		if _, ok := find(providers, d.provider); ok {
			return d.model(wanted), nil
		}
	}
	if len(providers) > 0 {
		return modelName{}, refuse.NotReady("the Project names no model; choose one with `devboxes project update %s --model %s/MODEL`", p.GetName(), providers[0].Name)
	}
	return modelName{}, refuse.NotReady("there is no model key; add one with `devboxes provider add anthropic --api messages` (the key on stdin), " +
		"or start `devboxes up` with ANTHROPIC_API_KEY or OPENAI_API_KEY set")
}

// chooseForHarness returns the model that was named, or else its maker's default, if the harness
// speaks that provider's API.
func chooseForHarness(step *blueprint.Step, named string, providers []db.Provider) (name modelName, err error) {
	maker := defaults[slices.IndexFunc(defaults, func(d maker) bool { return d.harness == step.Agent.Harness })]
	if name = maker.model(step.Agent.Model); named != "" {
		if name, err = parseModel(named); err != nil {
			return name, err
		}
	}
	speaks := func(p db.Provider) bool { return apis[v1.ModelApi(p.API)] == maker.api }
	row, exists := find(providers, name.provider)
	if exists && speaks(row) || !exists && named != "" {
		return name, nil
	}

	problem := fmt.Sprintf("the step %q runs %s, which speaks only the %s API", step.Name, step.Agent.Harness, maker.api)
	if exists {
		problem += fmt.Sprintf(", and its model %s is on %s", name, apis[v1.ModelApi(row.API)])
	}
	switch i := slices.IndexFunc(providers, speaks); {
	case i >= 0:
		return name, refuse.NotReady("%s; give the step `model: %s/MODEL` in its Blueprint", problem, providers[i].Name)
	case named != "":
		return name, refuse.NotReady("%s; add a provider with `devboxes provider add %s --api %s`, and give the step `model: %s` in its Blueprint",
			problem, maker.provider, maker.api, maker.model(step.Agent.Model))
	}
	return name, refuse.NotReady("%s; add a provider with `devboxes provider add %s --api %s` (the key on stdin)", problem, maker.provider, maker.api)
}

func (s *Service) model(ctx context.Context, q *db.Queries, name modelName, providers []db.Provider) (*runnerv1.Model, error) {
	row, ok := find(providers, name.provider)
	if !ok {
		return nil, refuse.NotReady("the model %s needs a provider named %q and its key; add it with `devboxes provider add %[2]s --api messages|responses|chat`", name, name.provider)
	}
	key, err := s.Key.Open(row.SealedKey, place(row.OrganizationID, row.Name, row.URL))
	if err != nil {
		return nil, refuse.NotReady("the key of the provider %q cannot be decrypted; add it again with `devboxes provider add`", row.Name)
	}
	resolved := &runnerv1.Model{Provider: toProto(row), Id: name.id, Key: string(key)}
	listing, listed := usage.Lookup(name.id)
	window := cmp.Or(row.ContextWindow, listing.ContextWindow)
	switch price, err := q.GetPrice(ctx, row.OrganizationID, name.provider, name.id); {
	case err == nil:
		resolved.Price = ownPrice(price)
	case !db.Missing(err):
		return nil, err
	case listed:
		// Longer input costs more than the listed price, which a budget would not see.
		resolved.Price, window = builtinPrice(listing), min(window, listing.ContextWindow)
	}
	resolved.Provider.ContextWindow = window
	return resolved, nil
}

func find(providers []db.Provider, name string) (db.Provider, bool) {
	if i := slices.IndexFunc(providers, func(p db.Provider) bool { return p.Name == name }); i >= 0 {
		return providers[i], true
	}
	return db.Provider{}, false
}
