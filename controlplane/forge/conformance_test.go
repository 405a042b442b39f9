package forge_test

import (
	"context"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/forge"
)

func TestProposeOpensThenRefreshes(t *testing.T) {
	onEachForge(t, func(t *testing.T, s *site) {
		p := s.proposal()
		opened := s.propose(p)
		stored := s.only()
		assert.Equal(t, forge.PullRequest{Number: 1, URL: stored.URL, State: forge.Open, Draft: true, Commit: stored.Commit}, opened)
		assert.Len(t, opened.Commit, 40)
		assert.Equal(t, []string{head, "main"}, []string{stored.Head, stored.Base})
		assert.Equal(t, "Add /health", strings.TrimPrefix(strings.TrimPrefix(stored.Title, "WIP: "), "Draft: "))

		got, err := s.forge().PullRequest(t.Context(), p.Repository, opened.Number)
		require.NoError(t, err)
		assert.Equal(t, opened, got)

		// A browser saves CRLF.
		s.setBody(1, strings.ReplaceAll("Above.\n"+stored.Body+"\nBelow.", "\n", "\r\n"))
		readOnly := s.connect(s.url, s.token, func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			assert.Equal(t, http.MethodGet, r.Method, "nothing changed")
			return send()
		})
		_, err = readOnly.Propose(t.Context(), p)
		require.NoError(t, err)

		p.Title, p.Body = "Another title", "Second <!-- devboxes:end --> summary <!-- devboxes:begin -->."
		assert.Equal(t, opened, s.propose(p))
		assert.Contains(t, s.only().Body, "Second")
		p.Body, p.Number = "Third summary.", opened.Number
		assert.Equal(t, opened, s.propose(p))
		want := "Above.\r\n<!-- devboxes:begin -->\n\nThird summary.\n\n<!-- devboxes:end -->\r\nBelow."
		if s.kind == "gitlab" { // which keeps no CR that its API is sent
			want = strings.ReplaceAll(want, "\r", "")
		}
		assert.Equal(t, want, s.only().Body)
		assert.Equal(t, stored.Title, s.only().Title)

		for _, theirs := range []string{"Rewritten by a reviewer.", "<!-- devboxes:begin -->\nHalf of it went."} {
			s.setBody(1, theirs)
			s.propose(p)
			assert.Equal(t, theirs, s.only().Body)
		}
	})
}

func TestProposeFindsItsOwnBranch(t *testing.T) {
	onEachForge(t, func(t *testing.T, s *site) {
		s.branch("release/1.0")
		s.branch(head + "-2")
		other, p := s.proposal(), s.proposal()
		other.Head, other.Draft, p.Base = head+"-2", false, "release/1.0"
		assert.False(t, s.propose(other).Draft)
		opened := s.propose(p)
		assert.EqualValues(t, 2, opened.Number)

		s.setBase(opened.Number, "main")
		p.Repository = strings.ToUpper(p.Repository)
		assert.Equal(t, opened, s.propose(p))
		assert.Len(t, s.pulls(), 2)
	})
}

func TestProposeLeavesAnEndedPullRequest(t *testing.T) {
	for _, state := range []forge.State{forge.Closed, forge.Merged} {
		t.Run(string(state), func(t *testing.T) {
			onEachForge(t, func(t *testing.T, s *site) {
				p := s.proposal()
				number := s.propose(p).Number
				map[forge.State]func(int64){forge.Closed: s.close, forge.Merged: s.mergeAndDelete}[state](number)
				before := s.only()

				p.Body = "Too late."
				assert.Equal(t, state, s.propose(p).State)
				p.Number = number
				assert.Equal(t, state, s.propose(p).State)
				assert.WithinDuration(t, time.Now(), s.pull().EndTime, patience)
				assert.Equal(t, before, s.only())
			})
		})
	}
}

func TestProposeSurvivesALostAnswer(t *testing.T) {
	onEachForge(t, func(t *testing.T, s *site) {
		loseAnswer := func(then func()) forge.Forge {
			return s.connect(s.url, s.token, func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
				response, err := send()
				if err != nil || r.Method != http.MethodPost {
					return response, err
				}
				response.Body.Close()
				then()
				return nil, os.ErrDeadlineExceeded
			})
		}
		p := s.proposal()
		pull, err := loseAnswer(func() {}).Propose(t.Context(), p)
		require.NoError(t, err)
		assert.Equal(t, s.only().PullRequest, pull)

		// With no time left to look, the job's next try finds it.
		p.Head = "second"
		s.branch(p.Head)
		ctx, cancel := context.WithCancel(t.Context())
		_, err = loseAnswer(cancel).Propose(ctx, p)
		assert.False(t, failure(t, err).Permanent)
		assert.EqualValues(t, 2, s.propose(p).Number)
		assert.Len(t, s.pulls(), 2)
	})
}

func TestProposeManyAtOnce(t *testing.T) {
	onEachForge(t, func(t *testing.T, s *site) {
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				pull, err := s.forge().Propose(t.Context(), s.proposal())
				assert.NoError(t, err)
				assert.EqualValues(t, 1, pull.Number)
			})
		}
		callers.Wait()
		s.only()
	})
}

func TestProposeFromTwoReplicas(t *testing.T) {
	onEachForge(t, func(t *testing.T, s *site) {
		// Under two names for the forge they share no lock, and both find nothing before either creates.
		var replicas, creating sync.WaitGroup
		creating.Add(2)
		for _, url := range []string{s.url, strings.Replace(s.url, "127.0.0.1", "localhost", 1)} {
			replica := s.connect(url, s.token, func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
				if r.Method == http.MethodPost {
					creating.Done()
					creating.Wait()
				}
				return send()
			})
			replicas.Go(func() {
				pull, err := replica.Propose(t.Context(), s.proposal())
				assert.NoError(t, err)
				assert.EqualValues(t, 1, pull.Number)
			})
		}
		replicas.Wait()
		pulls := s.pulls()
		t.Logf("the forge opened %d", len(pulls))
		assert.Equal(t, forge.Open, pulls[0].State)
		for _, twin := range pulls[1:] {
			assert.Equal(t, forge.Closed, twin.State)
		}
	})
}

func TestProposeFitsLongText(t *testing.T) {
	onEachForge(t, func(t *testing.T, s *site) {
		p := s.proposal()
		p.Title = "Ask @reviewer\r\nabout \x1b" + strings.Repeat("語", 300)
		p.Body = "Output:\n\n" + forge.CodeBlock(strings.Repeat("語 @reviewer\n", 10_000))
		s.propose(p)
		stored := s.only()
		assert.Contains(t, stored.Title, "Ask @\u200breviewer about 語")
		assert.True(t, strings.HasSuffix(stored.Title, "語…"), stored.Title)
		assert.Greater(t, utf8.RuneCountInString(stored.Body), 50_000)
		assert.Contains(t, stored.Body, "\n```\n\n*The rest does not fit in a description.*\n\n<!-- devboxes:end -->")

		theirs := strings.Repeat("x", 60_000)
		s.setBody(1, "<!-- devboxes:begin --><!-- devboxes:end -->"+theirs)
		s.propose(p)
		body := s.only().Body
		assert.True(t, strings.HasSuffix(body, theirs) && strings.Contains(body, "Output:"))
		assert.LessOrEqual(t, utf8.RuneCountInString(body), 65_536)
	})
}

func TestCheckAndRefusals(t *testing.T) {
	onEachForge(t, func(t *testing.T, s *site) {
		repository := s.proposal().Repository
		require.NoError(t, s.connect(" "+strings.ToUpper(s.url)+"/\n", s.token+"\r\n", nil).Check(t.Context(), repository))

		fix := "devboxes forge add " + s.kind + " --url " + s.url
		err := s.connect(s.url, "expired-token", nil).Check(t.Context(), repository)
		assertPermanent(t, err, "refused the token", fix)
		err = s.connect(s.url+"/elsewhere", s.token, nil).Check(t.Context(), repository)
		assertPermanent(t, err, s.url+"/elsewhere cannot find "+repository)
		_, err = s.connect(s.url, s.readOnlyToken(), nil).Propose(t.Context(), s.proposal())
		assertPermanent(t, err, "does not allow this", fix)
		_, err = s.forge().PullRequest(t.Context(), s.proposal().Repository, 7)
		assertPermanent(t, err, "pull request 7")

		for want, change := range map[string]func(*forge.Proposal){
			"cannot find " + s.user + "/missing": func(p *forge.Proposal) { p.Repository = s.user + "/missing" },
			"not a repository's owner/name":      func(p *forge.Proposal) { p.Repository = "../user" },
			"not a branch's name":                func(p *forge.Proposal) { p.Head = "fork:main" },
			"cannot find":                        func(p *forge.Proposal) { p.Head = "gone" },
			"branches":                           func(p *forge.Proposal) { p.Base = "gone" },
		} {
			p := s.proposal()
			change(&p)
			_, err = s.forge().Propose(t.Context(), p)
			assertPermanent(t, err, want)
		}
		assert.Empty(t, s.pulls())
	})
}

func failure(t *testing.T, err error) *forge.Error {
	t.Helper()
	var e *forge.Error
	require.ErrorAs(t, err, &e)
	return e
}

func assertPermanent(t *testing.T, err error, parts ...string) {
	t.Helper()
	assert.True(t, failure(t, err).Permanent, err)
	for _, part := range parts {
		assert.ErrorContains(t, err, part)
	}
}
