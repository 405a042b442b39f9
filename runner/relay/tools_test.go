package relay_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/durationpb"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

func TestAToolServerIsOnlyAskedForItsList(t *testing.T) {
	r := newRig(t, local, "", func(_ http.ResponseWriter, request *http.Request) {
		assert.Equal(t, "key", request.Header.Get("X-Key"))
		assert.Empty(t, request.Header.Get("X-Http-Method-Override"))
	})
	origin := strings.TrimSuffix(r.forge, "/git")
	for text, passes := range map[string]bool{
		`POST /mcp {"jsonrpc":"2.0","id":1,"method":"tools/list","params":{}}`: true, "GET /.well-known/oauth-protected-resource/mcp": true,
		`POST /mcp {"method":"tools/call"}`: false, `POST /mcp {"method":"tools/call","Method":"tools/list"}`: false,
		`POST /mcp {"method":"tools/list","Method":"tools/call"}`: false, `POST /mcp {"method":"tools/call","method":"tools/list"}`: false,
		`POST /users {"method":"initialize","admin":true}`: false, `POST /mcp {"method":"tools/list"}{"method":"tools/call"}`: false,
		`POST /mcp ["method","tools/list"]`: false, `POST /mcp {"id":1}`: false,
		`POST /mcp [{"method":"tools/list"}]`: false, "POST /token grant_type=refresh_token": false,
		"GET /admin": false, "GET /.well-known/oauth-protected-resource/../../admin": false, "DELETE /mcp": false,
	} {
		parts := strings.SplitN(text+" ", " ", 3)
		r.relay.Start(t.Context(), &runnerv1.ForgeCall{
			ToolServer: true, Forge: origin, Method: parts[0], Url: origin + parts[1], Body: []byte(parts[2]), Timeout: durationpb.New(time.Minute),
			Headers: map[string]string{"X-Key": "key", "X-Http-Method-Override": "DELETE"},
		})
		assert.Equal(t, passes, (<-r.answers).GetRefusal() == "", text)
	}
	assert.EqualValues(t, 2, r.arrived.Load())
}
