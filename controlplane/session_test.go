package controlplane_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/devboxes/devboxes/internal/giturl"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestTitlesAndBranchesOfOddTasks(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	link := "https://tracker.example.com/" + strings.Repeat("a", 80)
	for _, c := range []struct{ task, given, title, slug string }{
		{task: "Add a /health endpoint", title: "Add a /health endpoint", slug: "add-a-health-endpoint"},
		{task: "\ufeff\r\n\r\n##  Fix   the\tlogin\r\nIt fails.", title: "Fix the login", slug: "fix-the-login"},
		{task: "#42 crashes", title: "#42 crashes", slug: "42-crashes"},
		{task: "---\n\nRésumé: ﬁx the café", title: "Résumé: ﬁx the café", slug: "resume-fix-the-cafe"},
		{task: "修复登录", title: "修复登录", slug: "task"},
		{task: strings.Repeat("界", 200), title: strings.Repeat("界", 71) + "…", slug: "task"},
		{task: "🚀 ???", title: "Task", slug: "task"},
		{task: "--force ../a.lock @{1} $(id)", title: "--force ../a.lock @{1} $(id)", slug: "force-a-lock-1-id"},
		{task: "Ring\a the \x1b[31mbell", title: "Ring the bell", slug: "ring-the-bell"},
		{task: strings.Repeat("word ", 50), title: strings.Repeat("word ", 13) + "word…", slug: strings.Repeat("word-", 7) + "word"},
		{task: "Fix " + link, title: ("Fix " + link)[:71] + "…", slug: "fix-https-tracker-example-com"},
		{task: "Work", given: " My\r\ntitle ", title: "My title", slug: "my-title"},
		{task: "Work", given: " \n", title: "Work", slug: "work"},
	} {
		s := call(t, p.CreateSession, &v1.CreateSessionRequest{Task: c.task, Title: c.given}).GetSession()
		assert.Equal(t, c.title, s.GetTitle())
		assert.Regexp(t, "^devboxes/"+c.slug+"-[0-9a-f]{8}$", s.GetBranch())
		assert.NoError(t, giturl.ValidBranch(s.GetBranch()))
	}
	assert.Equal(t, "One\n\n  two", p.session(p.create("\ufeffOne\r\n\r\n  two\r\n")).GetTask())
	refused(t, connect.CodeInvalidArgument, "blank", p.CreateSession, &v1.CreateSessionRequest{Task: "\ufeff \r\n"})
}

func TestAProjectIsChosenOnlyWhenThereIsNoDoubt(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	task := &v1.CreateSessionRequest{Task: "Work"}
	refused(t, connect.CodeFailedPrecondition, "devboxes project create", p.CreateSession, task)
	p.plainProject("api", remote)
	assert.Equal(t, "API-1", p.create("Work"))
	p.plainProject("web.v2", remote)
	refused(t, connect.CodeInvalidArgument, "(api, web.v2)", p.CreateSession, task)
	refused(t, connect.CodeNotFound, "no Blueprint", p.CreateSession, &v1.CreateSessionRequest{Task: "Work", Project: "Web.V2", Blueprint: "absent"})
	created := call(t, p.CreateSession, &v1.CreateSessionRequest{Task: "Work", Project: "Web.V2", Blueprint: "PLAIN"}).GetSession()
	assert.Equal(t, "WEB.V2-1", created.GetKey(), "a refusal uses no number")
	assertProto(t, created, p.session(" web.v2-1\n"))
}

func TestSessionsCreatedTogetherGetTheirOwnKeysAndBranches(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	p.provider("anthropic", 0)
	p.project(&v1.Project{Name: "api"})
	var want []string
	var creating sync.WaitGroup
	for i := range 10 {
		want = append(want, fmt.Sprint("API-", i+1))
		creating.Go(func() {
			_, err := p.CreateSession(t.Context(), &v1.CreateSessionRequest{Task: "Work"})
			assert.NoError(t, err)
		})
	}
	creating.Wait()
	sessions := call(t, p.ListSessions, &v1.ListSessionsRequest{}).GetSessions()
	assert.ElementsMatch(t, want, each(sessions, (*v1.Session).GetKey))
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(each(sessions, (*v1.Session).GetBranch)))), len(want))
	assert.Equal(t, []int32{1}, slices.Compact(each(sessions, (*v1.Session).GetBlueprintVersion)))
}

func TestPagesHoldEachSessionOnceWhileMoreArrive(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	p.plainProject("web", remote)
	for range 3 {
		p.createIn("api", "Work")
		p.createIn("web", "Work")
	}
	pages := func(project string) (keys [][]string) {
		for req := (&v1.ListSessionsRequest{Project: project, PageSize: 2}); ; {
			res := call(t, p.ListSessions, req)
			keys = append(keys, each(res.GetSessions(), (*v1.Session).GetKey))
			if req.PageToken = res.GetNextPageToken(); req.GetPageToken() == "" {
				return keys
			}
			p.createIn("api", "Arrives between pages")
		}
	}
	assert.Equal(t, [][]string{{"WEB-3", "API-3"}, {"WEB-2", "API-2"}, {"WEB-1", "API-1"}}, pages(""))
	assert.Equal(t, [][]string{{"WEB-3", "WEB-2"}, {"WEB-1"}}, pages("WEB"))
	refused(t, connect.CodeInvalidArgument, "page_token", p.ListSessions, &v1.ListSessionsRequest{PageToken: "nonsense"})
	refused(t, connect.CodeNotFound, "no Project", p.ListSessions, &v1.ListSessionsRequest{Project: "absent"})
}

func TestWaitingEndsWithTheLastRunOrTheTime(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	n := p.runner("one")
	key := p.create("Work")
	p.send(key, "More")
	assert.Equal(t, queued, call(t, p.GetSession, &v1.GetSessionRequest{Key: key, Wait: durationpb.New(time.Millisecond)}).GetSession().GetState())

	var waited *v1.GetSessionResponse
	var err error
	var waiting sync.WaitGroup
	waiting.Go(func() {
		waited, err = p.GetSession(t.Context(), &v1.GetSessionRequest{Key: key, Wait: durationpb.New(time.Minute)})
	})
	n.claim().finish(succeeded)
	n.claim().finish(failed)
	waiting.Wait()
	require.NoError(t, err)
	assert.Equal(t, []v1.RunState{succeeded, failed}, each(waited.GetSession().GetRuns(), (*v1.Run).GetState))
	assert.Equal(t, failed, waited.GetSession().GetState())
}
