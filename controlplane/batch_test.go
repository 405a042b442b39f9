package controlplane_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestABatchStartsEveryTaskOrNone(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.acme()
	p.plainProject("web", remote)
	good := []*v1.CreateSessionRequest{{Project: "web", Task: "One", DedupeKey: "1"}, {Project: "API", Task: "Two", DedupeKey: "1"}}
	wrong := map[string]*v1.CreateSessionRequest{
		"no Project is named":   {Project: "absent", Task: "Work"},
		"several Projects":      {Task: "Work"},
		"no Blueprint is named": {Project: "api", Task: "Work", Blueprint: "absent"},
		"model":                 {Project: "api", Task: "Work", Blueprint: "fix-bug"},
		"no repository named":   {Project: "api", Task: "Work", Bases: []*v1.Base{{Repository: "absent", Branch: "main"}}},
		"an earlier task":       {Project: "Web", Task: "Work", DedupeKey: " 1"},
		"title: ":               {Project: "api", Task: "Work", Title: strings.Repeat("x", 201)},
		"NUL":                   {Project: "api", Task: "W\x00"},
		"blank":                 {Project: "api", Task: " "},
	}
	tasks, want := slices.Clone(good), []string{}
	for words, task := range wrong {
		tasks, want = append(tasks, task), append(want, words)
	}
	before := r.rowsOf("acme")
	_, err := p.CreateSessions(t.Context(), &v1.CreateSessionsRequest{Tasks: tasks})
	refusal, ok := errors.AsType[*connect.Error](err)
	require.True(t, ok)
	require.Len(t, refusal.Details(), 1, err)
	detail, err := refusal.Details()[0].Value()
	require.NoError(t, err)
	problems := detail.(*v1.BatchProblems).GetProblems()
	require.Len(t, problems, len(want))
	for i, problem := range problems {
		assert.EqualValues(t, len(good)+i, problem.GetIndex())
		assert.Contains(t, problem.GetMessage(), want[i])
	}

	would := call(t, p.CreateSessions, &v1.CreateSessionsRequest{Tasks: good, DryRun: true}).GetResults()
	assertProto(t, &v1.Session{Project: "api", Title: "Two", Blueprint: "plain"}, would[1].GetSession())
	assert.Equal(t, before, r.rowsOf("acme"), "not even a key was used")
	refused(t, connect.CodeInvalidArgument, "500", p.CreateSessions, &v1.CreateSessionsRequest{Tasks: slices.Repeat(good, 251)})

	var senders sync.WaitGroup
	for range 2 {
		for _, order := range [][]*v1.CreateSessionRequest{good, {good[1], good[0]}} {
			senders.Go(func() {
				_, err := p.CreateSessions(t.Context(), &v1.CreateSessionsRequest{Tasks: order})
				assert.NoError(t, err)
			})
		}
	}
	senders.Wait()
	assert.Equal(t, []string{"API-1", "WEB-1"}, column[string](r, "SELECT key FROM sessions ORDER BY 1"))
	n := p.runner("one")
	assert.ElementsMatch(t, []string{"One", "Two"}, append(own(n.claim().Assignment), own(n.claim().Assignment)...))

	r.exec("UPDATE tokens SET operations = '{session.batch}', project_ids = ARRAY(SELECT id FROM projects WHERE name = 'web')")
	refused(t, connect.CodeInvalidArgument, `tasks[1]: no Project is named "API"`, p.CreateSessions, &v1.CreateSessionsRequest{Tasks: good})
}
