package controlplane_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// delivery is a webhook as Gitea sent it.
type delivery struct {
	header http.Header
	body   []byte
}

func (d delivery) to(t *testing.T, url string) int {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(d.body))
	req.Header, req.Close = d.header.Clone(), true
	res, err := http.DefaultClient.Do(req)
	if !assert.NoError(t, err) {
		return 0
	}
	defer res.Body.Close()
	return res.StatusCode
}

// intercept has Gitea sign api's webhooks with the secret, and keeps them. The function that it
// returns waits for one of each event, and gives all so far.
func (s giteaStory) intercept(secret string) func(events ...string) []delivery {
	var mu sync.Mutex
	var kept []delivery
	keeper := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		kept = append(kept, delivery{r.Header, body})
	}))
	s.t.Cleanup(keeper.Close)
	s.bot.CreateWebhook(s.api, keeper.URL, secret)
	return func(events ...string) (all []delivery) {
		eventually(s.t, func() bool {
			mu.Lock()
			defer mu.Unlock()
			all = slices.Clone(kept)
			came := each(all, func(d delivery) string { return d.header.Get("X-Gitea-Event") })
			return !slices.ContainsFunc(events, func(event string) bool { return !slices.Contains(came, event) })
		})
		return all
	}
}

func TestDuplicateAndShuffledWebhooksChangeNothing(t *testing.T) {
	t.Parallel()
	s := onGitea(t, &v1.Project{})
	s.run.finish(succeeded)
	reviewer := s.trusted("reviewer")
	hook := call(t, s.owner.CreateWebhook, &v1.CreateWebhookRequest{})
	path := hook.GetWebhook().GetPath()
	replicas := []string{s.url + path, s.addReplica(withPoll(time.Hour)).url + path}
	await := s.intercept(hook.GetSecret())
	s.rest()

	random := rand.New(rand.NewPCG(1, 2))
	storm := func(deliveries []delivery) {
		var all []delivery
		for _, d := range deliveries {
			renamed := delivery{d.header.Clone(), d.body} // as from a second webhook, which no id can catch
			renamed.header.Set("X-Gitea-Delivery", fmt.Sprint(random.Uint64()))
			all = append(append(all, slices.Repeat([]delivery{d}, 1+random.IntN(3))...), renamed)
		}
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		var sending sync.WaitGroup
		for _, d := range all {
			url := replicas[random.IntN(len(replicas))]
			sending.Go(func() { assert.Equal(t, http.StatusNoContent, d.to(t, url)) })
		}
		sending.Wait()
		s.rest()
	}

	reviewer.Comment(s.api, 1, "@devboxes add a test")
	reviewer.Review(s.api, 1, gitea.ReviewStateRequestChanges, "Nearly", onLine(1, "Rename it"))
	feedback := await("issue_comment", "pull_request_rejected")
	assert.Equal(t, 1, s.runs(), "no poll is due")
	storm(feedback)
	assert.Equal(t, []string{"C1", "C2", "C3"}, s.next().GetComments())
	s.run.finish(succeeded)
	storm(feedback)

	s.bot.Merge(s.api, 1)
	storm(await("push"))
	storm(feedback) // these still say that it is open
	assert.Equal(t, 2, s.runs())
	assert.Len(t, s.said("finished without answering"), 3)
	assert.Equal(t, []string{"opened", "merged"}, pullRequestNews(s.owner.log(storyKey)))
	assert.NotNil(t, s.owner.session(storyKey).GetEndTime())
}

func TestAWebhookIsVerifiedBoundedAndForgotten(t *testing.T) {
	t.Parallel()
	s := onGitea(t, &v1.Project{})
	hook := call(t, s.owner.CreateWebhook, &v1.CreateWebhookRequest{Url: s.gitea.URL + "/"})
	url, await := s.url+hook.GetWebhook().GetPath(), s.intercept(hook.GetSecret())
	assert.NotRegexp(t, hook.GetSecret()+"|"+hex.EncodeToString([]byte(hook.GetSecret())), s.dump())
	s.bot.Comment(s.api, 1, "Hello")
	sent := await("issue_comment")
	genuine := sent[slices.IndexFunc(sent, func(d delivery) bool { return d.header.Get("X-Gitea-Event") == "issue_comment" })]
	lastDelivery := func() bool {
		webhooks := call(t, s.owner.ListWebhooks, &v1.ListWebhooksRequest{}).GetWebhooks()
		require.Len(t, webhooks, 1)
		return webhooks[0].GetLastDeliveryTime() != nil
	}

	assert.Equal(t, http.StatusUnauthorized, delivery{genuine.header, append(slices.Clone(genuine.body), ' ')}.to(t, url))
	assert.Equal(t, http.StatusUnauthorized, delivery{http.Header{}, genuine.body}.to(t, url))
	assert.Equal(t, http.StatusRequestEntityTooLarge, delivery{genuine.header, make([]byte, 5<<20+1)}.to(t, url))
	assert.Equal(t, http.StatusNotFound, genuine.to(t, s.url+"/webhooks/nonsense"))
	assert.False(t, lastDelivery())

	assert.Equal(t, http.StatusNoContent, genuine.to(t, url))
	assert.True(t, lastDelivery())
	s.rest()
	assert.Equal(t, http.StatusNoContent, genuine.to(t, url))
	assert.True(t, column[bool](s.rig, "SELECT due_at > now() + interval '10 minutes' FROM watches")[0], "a repeat prompts no look")
	assert.Equal(t, []string{genuine.header.Get("X-Gitea-Delivery")}, column[string](s.rig, "SELECT id FROM webhook_deliveries"))
	s.exec("UPDATE webhook_deliveries SET created_at = now() - interval '8 days'")
	s.addReplica()
	s.await("SELECT count(*) = 0 FROM webhook_deliveries")

	call(t, s.owner.DeleteWebhook, &v1.DeleteWebhookRequest{})
	assert.Equal(t, http.StatusNotFound, genuine.to(t, url))
}
