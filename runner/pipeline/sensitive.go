package pipeline

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/workspace"
)

const (
	// knowledgeFolder holds what agents have learned. Later agents believe it, so it gets a commit of its own.
	knowledgeFolder  = ".agents/knowledge"
	knowledgeMessage = "Update what agents know of this repository"
	// maxNamed is how many files a pause or a pull request lists.
	maxNamed = 50
)

var (
	// ciFile also matches a link or a submodule in the place of a folder.
	ciFile = regexp.MustCompile(`(?i)^\.(github|gitea|forgejo)(/(workflows|actions)(/|$)|$)|^\.(ci|circleci|buildkite|woodpecker|teamcity|tekton|semaphore|gitlab/ci)(/|$)` +
		`|(^|/)(Jenkinsfile[^/]*|[^/]*\.gitlab-ci\.ya?ml|\.?(azure-pipelines|bitbucket-pipelines|cloudbuild|buildspec|appveyor|travis|drone|woodpecker|cirrus)[^/]*\.ya?ml)$`)
	buildFile = regexp.MustCompile(`(?i)(^|/)((GNU)?Makefile|justfile|Taskfile\.ya?ml|Rakefile|Dockerfile[^/]*|CMakeLists\.txt|meson\.build|BUILD(\.bazel)?|build\.rs` +
		`|tox\.ini|pytest\.ini|noxfile\.py|conftest\.py|\.rspec|\.mocharc[^/]*|(jest|vite|vitest|playwright)\.config\.[^/]+|[^/]+\.mk)$`)
)

func under(folder, path string) bool { return strings.HasPrefix(path+"/", folder+"/") }

// approveCI pauses before a change to CI is pushed, as the forge would run it at once, with its secrets.
// An approval covers those files as they are, for the rest of the Session.
func (v *visit) approveCI(ctx context.Context, changed []repository) error {
	var names, digests []string
	for _, in := range changed {
		files, err := in.Changed(ctx)
		if err != nil {
			return err
		}
		files = slices.DeleteFunc(files, func(path string) bool { return !ciFile.MatchString(path) })
		if pushed := in.State().Pushed; pushed != "" && len(files) > 0 {
			news, err := in.ChangedSince(ctx, pushed)
			if err != nil {
				return err
			}
			files = slices.DeleteFunc(files, func(path string) bool { return !slices.Contains(news, path) })
		}
		if len(files) == 0 {
			continue
		}
		digest, err := in.Fingerprint(ctx, in.State().Head, ciFile.MatchString)
		if err != nil {
			return err
		}
		digests = append(digests, in.name, digest)
		for _, file := range files {
			names = append(names, fmt.Sprintf("- %q", in.name+"/"+file))
		}
	}
	if len(names) == 0 {
		return nil
	}
	if len(names) > maxNamed {
		names = append(names[:maxNamed], fmt.Sprintf("- and %d more", len(names)-maxNamed))
	}
	decision, err := v.decide(workspace.Key(digests...), v1.PauseKind_PAUSE_KIND_APPROVAL, paragraphs(
		fmt.Sprintf("The change touches CI configuration, which the forge will run with its own secrets once it is pushed. Read it first, with `devboxes diff %s`.", v.lease.GetSessionKey()),
		strings.Join(names, "\n")))
	if err == nil && !decision.GetApproved() {
		err = fmt.Errorf("nothing was pushed, as the change to CI configuration was %s", verdict(decision))
	}
	return err
}

// flagFiles tells a pull request's readers where a Gate that passed may have been taught to.
func (r *run) flagFiles(ctx context.Context, in repository, req *runnerv1.ProposeRequest) error {
	commands := []string{in.workspace.GetSetupCommand()}
	for _, step := range r.gates() {
		commands = append(commands, commandText(step.Command, in.workspace))
	}
	isInput := workspace.Inputs(&v1.Workspace{SetupCommand: strings.Join(commands, "\n"), SetupInputs: in.workspace.GetSetupInputs()})
	files, err := in.Changed(ctx)
	for _, path := range files {
		req.Knowledge = req.GetKnowledge() || under(knowledgeFolder, strings.ToLower(path))
		if len(req.GetBuildFiles()) < maxNamed && (isInput(path) || buildFile.MatchString(path) || ciFile.MatchString(path)) {
			req.BuildFiles = append(req.BuildFiles, r.log.clean(path, maxPath))
		}
	}
	return err
}
