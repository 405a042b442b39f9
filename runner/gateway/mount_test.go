package gateway_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/runner/gateway"
)

func TestAMountAnswersInASandboxUntilItIsUnmounted(t *testing.T) {
	t.Parallel()
	r := newRig(t, gateway.Config{Public: true})
	mount := func(name string) (string, func()) {
		return r.Mount(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			say(w, name+" "+request.RequestURI+" "+rest(request.Body))
		}))
	}
	first, unmount := mount("first")
	second, _ := mount("second")
	box := r.sandbox("curl")
	assert.Equal(t, "first /v1/messages?beta hello", box.succeed("curl -sS -d hello '"+first+"/v1/messages?beta'"))
	assert.Equal(t, "first / ", r.get(first).body)

	unmount()
	assert.Equal(t, http.StatusGone, r.get(first).StatusCode, "on the connection that was kept")
	assert.Contains(t, box.succeed("curl -sS "+first), "is over")
	assert.Equal(t, "second /", box.succeed("curl -sS "+second))
	assert.Equal(t, http.StatusGone, allowing(t).get(second).StatusCode, "in another Run")
	assert.Empty(t, r.seen())
	assert.Empty(t, r.questions())
}
