package cli

import (
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/giturl"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const repositoriesField = "repositories"

// projectFieldOf maps each flag to its path in an update mask.
var projectFieldOf = map[string]string{
	"repo": repositoriesField, "branch": repositoriesField,
	"model": "model", "fast-model": "fast_model", "blueprint": "blueprint", "runner": "runner",
	"image": "workspace.image", "test": "workspace.test_command",
	"allow": "workspace.allowed_hosts", "read": "workspace.readable_repositories",
	"memory": "workspace.memory_bytes", "cpus": "workspace.cpus", "processes": "workspace.processes",
	"max-turns": "budget.turns", "max-tokens": "budget.tokens", "max-cost": "budget.cost_micros", "max-time": "budget.time",
}

// projectFlags are the settings that `project create` and `project update` share.
type projectFlags struct {
	set    *pflag.FlagSet
	getenv func(string) string

	values  *v1.Project
	repos   []string
	branch  string
	maxTime time.Duration
}

func (a *app) projectFlags(cmd *cobra.Command) *projectFlags {
	workspace, budget, set := &v1.Workspace{}, &v1.Budget{}, cmd.Flags()
	f := &projectFlags{set: set, getenv: a.Getenv, values: &v1.Project{Workspace: workspace, Budget: budget}}
	set.SortFlags = false
	set.StringArrayVar(&f.repos, "repo", nil, "a repository's `URL` or folder; repeat it for more")
	set.StringVar(&f.branch, "branch", "", "the `BRANCH` to start from (default: each repository's own)")
	set.StringVar(&workspace.TestCommand, "test", "", "the shell `COMMAND` that runs the tests")
	set.StringVar(&workspace.Image, "image", "", "the sandbox's container `IMAGE`, which needs sh and git")
	set.StringSliceVar(&workspace.AllowedHosts, "allow", nil, "the `HOST[:PORT]`s that sandboxes may reach; repeat it for more")
	set.StringSliceVar(&workspace.ReadableRepositories, "read", nil, "the `URL`s of other private repositories that sandboxes may fetch")
	set.Var(parsed(&workspace.MemoryBytes, "SIZE", human.ParseBytes), "memory", "the sandbox's memory, such as 2g")
	set.Var(parsed(&workspace.Cpus, "N", human.ParseCPUs), "cpus", "the sandbox's CPUs, such as 2 or 0.5")
	set.Var(parsed(&workspace.Processes, "N", human.ParseSmallCount), "processes", "the most processes in the sandbox")
	set.StringVar(&f.values.Model, "model", "", "the strong model, as `PROVIDER/MODEL`")
	set.StringVar(&f.values.FastModel, "fast-model", "", "the fast model, as `PROVIDER/MODEL`")
	set.StringVar(&f.values.Blueprint, "blueprint", "", "the `NAME` of the default Blueprint")
	set.StringVar(&f.values.Runner, "runner", "", "the `NAME` of the one Runner to use (default: any)")
	set.Var(parsed(&budget.Turns, "N", human.ParseSmallCount), "max-turns", "the most model calls in a Run")
	set.Var(parsed(&budget.Tokens, "N", human.ParseCount), "max-tokens", "the most tokens in a Run, such as 20m")
	set.Var(parsed(&budget.CostMicros, "DOLLARS", parseMicros), "max-cost", "the most that a Run may cost")
	set.Var(parsed(&f.maxTime, "TIME", human.ParseDuration), "max-time", "the longest that a Run may take, such as 45m")
	completeFlag(cmd, "repo", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	completeFlag(cmd, "blueprint", a.completion(blueprintNames))
	completeFlag(cmd, "runner", a.completion(runnerNames))
	return f
}

// changed returns the fields whose flags were given.
func (f *projectFlags) changed() []string {
	var fields []string
	for flag, field := range projectFieldOf {
		if f.set.Changed(flag) {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

func (f *projectFlags) changesRepositories() bool {
	return slices.Contains(f.changed(), repositoriesField)
}

// project returns the values given. A repository that was there before keeps its name, and its
// branch unless --branch was given.
func (f *projectFlags) project(name string, before []*v1.Repository) (*v1.Project, error) {
	p := f.values
	p.Name = name
	if f.maxTime > 0 {
		p.Budget.Time = durationpb.New(f.maxTime)
	}
	if len(f.repos) == 0 {
		p.Repositories = before
	}
	for _, text := range f.repos {
		url, err := repositoryURL(text, f.getenv)
		if err != nil {
			return nil, misuse("--repo: %w", err)
		}
		repository := &v1.Repository{Url: url.Clone()}
		for _, old := range before {
			if oldURL, err := giturl.Parse(old.GetUrl()); err == nil && oldURL.Equal(url) {
				repository.Name, repository.BaseBranch = old.GetName(), old.GetBaseBranch()
			}
		}
		p.Repositories = append(p.Repositories, repository)
	}
	if f.set.Changed("branch") {
		for _, repository := range p.GetRepositories() {
			repository.BaseBranch = f.branch
		}
	}
	return p, nil
}
