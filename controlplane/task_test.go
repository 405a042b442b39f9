package controlplane_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// files takes a name, then its content, and so on.
func files(pairs ...string) (attachments []*v1.Attachment) {
	for pair := range slices.Chunk(pairs, 2) {
		attachments = append(attachments, &v1.Attachment{Name: pair[0], Content: []byte(pair[1])})
	}
	return attachments
}

func attached(run held) []string {
	return each(run.GetAttachments(), func(a *runnerv1.Attachment) string { return a.GetName() + "=" + string(a.GetContent()) })
}

func TestAttachmentsGetPlainUniqueNames(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	n := p.runner("one")
	key := call(t, p.CreateSession, &v1.CreateSessionRequest{Task: "Work", Attachments: files(
		"ci.log", "1", "../../etc/CI.log", "2", `C:\shots\Screen 10.00.01`+"\u202fAM.png", "\x89\x00", "..", "4", "-rf $(x)", "", strings.Repeat("𠀀", 200)+".txt", "6",
	)}).GetSession().GetKey()
	call(t, p.SendMessage, &v1.SendMessageRequest{Key: key, Text: "More", Attachments: files("ci.log", "7")})

	want := []string{"ci.log=1", "CI-2.log=2", "Screen-10.00.01-AM.png=\x89\x00", "file=4", "rf-x=", strings.Repeat("𠀀", 58) + ".txt=6"}
	run := n.claim()
	assert.ElementsMatch(t, want, attached(run))
	run.finish(succeeded)
	assert.ElementsMatch(t, append(want, "ci-3.log=7"), attached(n.claim()))
	assert.Contains(t, p.session(key).GetAttachments(), "ci-3.log")
}

func TestASessionsAttachmentsAreBounded(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	largest := strings.Repeat("x", 20<<20)
	asJSON := api.NewSessionServiceClient(bearer{&http.Transport{DisableKeepAlives: true}, p.token}, r.url, connect.WithProtoJSON())
	key := call(t, asJSON.CreateSession, &v1.CreateSessionRequest{Task: "Work", Attachments: files("all.log", largest)}).GetSession().GetKey()
	refused(t, tooMuch, "20 MiB", p.SendMessage, &v1.SendMessageRequest{Key: key, Text: "More", Attachments: files("more.log", "x")})
	assert.Len(t, p.session(key).GetRuns(), 1, "the message is refused with its file")
	assert.Len(t, p.runner("one").claim().GetAttachments()[0].GetContent(), len(largest))
	refused(t, tooMuch, "2097152", p.ApproveSession, &v1.ApproveSessionRequest{Key: key, Text: largest[:2<<20]})

	key = call(t, p.CreateSession, &v1.CreateSessionRequest{Task: "Work", Attachments: slices.Repeat(files("a", "x"), 50)}).GetSession().GetKey()
	refused(t, tooMuch, "50 attachments", p.SendMessage, &v1.SendMessageRequest{Key: key, Text: "More", Attachments: files("b", "x")})
}

func TestATaskMayNameItsBaseBranches(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	p.plainProject("api", remote, "https://git.example.com/acme/web")
	n := p.runner("one")
	from := func(bases ...*v1.Base) *v1.CreateSessionRequest {
		return &v1.CreateSessionRequest{Task: "Work", Bases: bases}
	}
	branches := func() []string {
		run := n.claim()
		run.finish(failed)
		return each(run.GetRemotes(), func(r *runnerv1.Remote) string { return r.GetRepository().GetBaseBranch() })
	}
	refused(t, connect.CodeNotFound, "it has api, web", p.CreateSession, from(&v1.Base{Repository: "app", Branch: "dev"}))
	refused(t, connect.CodeInvalidArgument, "both given", p.CreateSession, from(&v1.Base{Branch: "dev"}, &v1.Base{Branch: "main"}))
	refused(t, connect.CodeInvalidArgument, "blank", p.CreateSession, from(&v1.Base{Branch: " "}))
	refused(t, connect.CodeInvalidArgument, "branch", p.CreateSession, from(&v1.Base{Branch: "a..b"}))

	call(t, p.CreateSession, from(&v1.Base{Repository: "WEB", Branch: "next"}, &v1.Base{Branch: " refs/heads/release/2"}))
	assert.Equal(t, []string{"release/2", "next"}, branches())

	key := call(t, p.CreateSession, from(&v1.Base{Repository: "web", Branch: "next"})).GetSession().GetKey()
	assert.Equal(t, []string{"", "next"}, branches())
	call(t, p.UpdateProject, updating(&v1.Project{Name: "api", Repositories: []*v1.Repository{
		{Url: remote, BaseBranch: "trunk"}, {Url: "https://git.example.com/acme/web", BaseBranch: "trunk"},
	}}, "repositories"))
	p.send(key, "Again")
	assert.Equal(t, []string{"trunk", "next"}, branches(), "a corrected Project leaves the task's own choice")
}

func TestADedupeKeyMakesOneSession(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	people := []*person{p, signIn(t, r.addReplica(), p.token)}
	responses := make([]*v1.CreateSessionResponse, 8)
	var all sync.WaitGroup
	for i := range responses {
		all.Go(func() {
			var err error
			responses[i], err = people[i%2].CreateSession(t.Context(), &v1.CreateSessionRequest{Task: fmt.Sprint("Try ", i), DedupeKey: "ticket-41" + "\r\n"[:i%3]})
			assert.NoError(t, err)
		})
	}
	all.Wait()
	winner := slices.IndexFunc(responses, func(res *v1.CreateSessionResponse) bool { return !res.GetExisted() })
	require.NotEqual(t, -1, winner)
	for i, res := range responses {
		assert.Equal(t, i != winner, res.GetExisted())
		assert.Equal(t, fmt.Sprint("API-1 Try ", winner), res.GetSession().GetKey()+" "+res.GetSession().GetTask())
	}
	assert.Equal(t, []string{"API-2", "API-3"}, []string{p.create("No key"), p.create("No key")})
	refused(t, connect.CodeInvalidArgument, "blank", p.CreateSession, &v1.CreateSessionRequest{Task: "Work", DedupeKey: " "})

	p.plainProject("web", remote)
	assert.Equal(t, "WEB-1", call(t, p.CreateSession, &v1.CreateSessionRequest{Project: "web", Task: "Work", DedupeKey: "ticket-41"}).GetSession().GetKey())
}

func TestAStageReplacesAStepsModel(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	p.provider("anthropic", 0)
	p.commit("name: two\nsteps:\n  plan:\n    agent: {instructions: Plan., model: absent/model}\n    next: build\n  build:\n    agent: {instructions: Build.}\n")
	staging := func(stages map[string]*v1.Stage) *v1.UpdateProjectRequest {
		return updating(&v1.Project{Name: "api", Stages: stages}, "stages")
	}
	p.project(&v1.Project{Name: "api", Blueprint: "two", Review: &v1.ReviewPolicy{NoFixes: true}})
	refused(t, connect.CodeFailedPrecondition, "absent", p.CreateSession, &v1.CreateSessionRequest{Task: "Work"})

	for words, stages := range map[string]map[string]*v1.Stage{
		"not an effort":      {"plan": {Effort: "huge"}},
		"strong, fast or":    {"plan": {Model: "opus"}},
		"cannot name a step": {"a plan": {Model: "fast"}},
		"given twice":        {"plan": {Model: "fast"}, "PLAN": {Model: "strong"}},
	} {
		refused(t, connect.CodeInvalidArgument, words, p.UpdateProject, staging(stages))
	}
	call(t, p.UpdateProject, staging(map[string]*v1.Stage{"Plan": {Model: "Anthropic/Own:8b", Effort: "MAX"}, "build": {Model: "FAST"}, "other": {}}))
	p.create("Work")
	run := p.runner("one").claim()
	assertProto(t,
		&v1.Project{Stages: map[string]*v1.Stage{"plan": {Model: "anthropic/Own:8b", Effort: "max"}, "build": {Model: "fast"}}},
		&v1.Project{Stages: run.GetStages()})
	assert.ElementsMatch(t, []string{"anthropic/Own:8b", "fast"}, slices.Collect(maps.Keys(run.GetModels())))
	assert.True(t, run.GetNoFixes())
}

func TestATrustListHasOneSpelling(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	trusting := func(entries ...string) *v1.UpdateProjectRequest {
		return updating(&v1.Project{Name: "api", Review: &v1.ReviewPolicy{Trusted: entries}}, "review.trusted")
	}
	for want, spellings := range map[string][]string{
		"user:re.viewer":     {"Re.viewer", " @re.viewer\r\n", "USER: @Re.viewer", "https://git.example.com/Re.viewer/?tab=stars", "https://git.example.com/users/re.viewer/projects"},
		"bot:linter":         {"linter[bot]", "@Linter[BOT]", "bot:linter", "bot:linter[bot]", "user:linter[bot]", "https://git.example.com/apps/linter"},
		"org:acme":           {"Org:Acme", "https://git.example.com/orgs/acme/people", "https://git.example.com/groups/acme/-/group_members"},
		"team:acme/core":     {"@Acme/Core", "acme/core", "team:acme/core", "https://git.example.com/orgs/acme/teams/core", "http://git.example.com/org/acme/teams/core"},
		"team:acme/core/api": {"@acme/core/api", "https://git.example.com/groups/acme/core/api"},
	} {
		assert.Equal(t, []string{want}, call(t, p.UpdateProject, trusting(spellings...)).GetProject().GetReview().GetTrusted())
	}
	for _, entry := range []string{"", "@", "*", "two words", "reviewer@example.com", "team:core", "user:acme/core", "group:acme", "org:linter[bot]", remote, "git.example.com/reviewer", "https://git.example.com"} {
		refused(t, connect.CodeInvalidArgument, "names nobody to trust", p.UpdateProject, trusting(entry))
	}
}
