package agent_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

func TestConnectedToolsSuitEveryAPIAndAreCalledInOneSpelling(t *testing.T) {
	t.Parallel()
	onEveryAPI(t, func(t *testing.T, api model.API) {
		r := newRig(t, api, modeltest.Sequence(
			turn(
				modeltest.Call("a__b_c", `{"z": 9007199254740993, "id": "first", "id": "<last>"}`), modeltest.Call("a__b_c", `{"id":"<last>","z":9007199254740993}`),
				modeltest.Call("a__b_c", `{"id": "\u0068unter2"}`), call("shell", args{"command": "touch ran"}),
			),
			turn(call("finish", args{"outcome": "done", "summary": "Done."})),
		))
		p := r.offer()
		r.config.Mask = strings.NewReplacer("hunter2", "***").Replace
		r.brief.Taskbox = true
		long := strings.Repeat("x", 127)
		for _, name := range [][2]string{{"a", "b_c"}, {"a", "b.c"}, {"a", "_b"}, {"a_", "b"}, {"a", long + "1"}, {"a", long + "2"}} {
			r.brief.Tools = append(r.brief.Tools, agent.ConnectedTool{Server: name[0], Name: name[1], Schema: `{"type":"object","properties":{}}`})
		}
		r.finish() // the provider refuses a name that is odd, long or taken

		const sent = `{"id":"<last>","z":9007199254740993}`
		assert.Equal(t, []agent.Action{{Name: "a.b_c", Text: sent, Nth: 1}, {Name: "a.b_c", Text: sent, Nth: 2}}, p.heard)
		assert.Contains(t, r.results[2].Text, "hold a secret")
		assert.Contains(t, r.results[3].Text, `There is no tool "shell"`)
		require.Len(t, r.lastRequest().Tools, 7)
		assert.NotRegexp(t, `(?i)repositor|sandbox|pull request|\bgit\b`, string(r.lastRequest().Body))
	})
}
