package provider

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/usage"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// defaults are the models of a Project that names none, from the first provider that exists.
var defaults = []struct{ provider, strong, fast string }{
	{"anthropic", "claude-opus-5-5", "claude-haiku-5-5"},
	{"openai", "gpt-6.2-sol", "gpt-6-luna"},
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
func (s *Service) Resolve(ctx context.Context, q *db.Queries, organization uuid.UUID, p *v1.Project, b *blueprint.Blueprint) (map[string]*runnerv1.Model, error) {
	if !slices.ContainsFunc(b.Steps, func(step *blueprint.Step) bool { return step.Agent != nil }) {
		return nil, nil
	}
	providers, err := q.ListProviders(ctx, organization)
	if err != nil {
		return nil, err
	}
	models := map[string]*runnerv1.Model{}
	for _, step := range b.Steps {
		if step.Agent == nil || models[step.Agent.Model] != nil {
			continue
		}
		name, err := choose(step.Agent.Model, p, providers)
		if err != nil {
			return nil, err
		}
		resolved, err := s.model(ctx, q, name, providers)
		if err != nil {
			return nil, err
		}
		if resolved.GetPrice() == nil && p.GetBudget().GetCostMicros() > 0 {
			return nil, refuse.NotReady("%s has no price, so the Project's limit on cost cannot be kept; "+
				"give it one with `devboxes price set %[1]s --input DOLLARS --output DOLLARS`", name)
		}
		models[step.Agent.Model] = resolved
	}
	return models, nil
}

func choose(wanted string, p *v1.Project, providers []db.Provider) (modelName, error) {
	name := wanted
	switch wanted {
	case blueprint.StrongModel:
		name = p.GetModel()
	case blueprint.FastModel:
		name = cmp.Or(p.GetFastModel(), p.GetModel())
	}
	if name != "" {
		return parseModel(name)
	}
	for _, d := range defaults {
		if _, ok := find(providers, d.provider); ok && wanted == blueprint.FastModel {
			return modelName{provider: d.provider, id: d.fast}, nil
		} else if ok {
			return modelName{provider: d.provider, id: d.strong}, nil
		}
	}
	if len(providers) > 0 {
		return modelName{}, refuse.NotReady("the Project names no model; choose one with `devboxes project update %s --model %s/MODEL`", p.GetName(), providers[0].Name)
	}
	return modelName{}, refuse.NotReady("there is no model key; add one with `devboxes provider add anthropic --api messages` (the key on stdin), " +
		"or start `devboxes up` with ANTHROPIC_API_KEY or OPENAI_API_KEY set")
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
