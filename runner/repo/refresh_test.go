package repo_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATokenThatExpiresDuringARunIsRefreshed(t *testing.T) {
	t.Parallel()
	origin, _ := lfsOnGitea(t, map[string]string{"logo.bin": "pixels"})
	var hour atomic.Int32
	var down atomic.Bool
	token := func() string { return fmt.Sprint("token-of-hour-", hour.Load()) }
	remote := through(t, origin, func(_ http.ResponseWriter, r *http.Request) bool {
		if user, password, _ := r.BasicAuth(); password == token() {
			r.SetBasicAuth(user, origin.Token)
		}
		return false
	})
	remote.Token = "expired"
	remote.Refresh = func(context.Context) (string, error) {
		if down.Load() {
			return "", errors.New("the control plane is down")
		}
		hour.Add(1)
		return token(), nil
	}
	r := start(t, remote, nil)
	assert.Equal(t, "pixels", r.agent("cat logo.bin; printf new >logo.bin"))
	r.commit("Change")

	down.Store(true)
	before := r.State()
	require.ErrorContains(t, r.Push(t.Context()), "cannot get a token for "+remote.URL.String()+": the control plane is down")
	assert.Equal(t, before, r.State())

	down.Store(false)
	hour.Add(1)
	r.publish("")
	assert.Equal(t, "new", start(t, origin, new(r.State())).agent("cat logo.bin"))
}
