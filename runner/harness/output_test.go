package harness_test

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/runner/harness"
)

var harnesses = map[bool]string{false: blueprint.ClaudeCode, true: blueprint.Codex}

var outputs = []struct {
	codex                      bool
	printed, report, complaint string
}{
	{false, `{"type":"result","is_error":false,"structured_output":{"outcome":"done"}}` + "\r\n[devboxes refused a.test]\n", `{"outcome":"done"}`, ""},
	{false, `{"type":"result","is_error":true,"result":"API Error: 400"}` + "\n", "", "API Error: 400"},
	{false, `{"type":"result","is_error":true,"subtype":"error_max_structured_output_retries"}` + "\n", "", "error_max_structured_output_retries"},
	{false, `{"type":"result","structured_output":{"outcome":` + "\n\x00\xff\n[]\n", "", ""},
	{true, `{"type":"item.completed","item":{"type":"agent_message","text":"Looking."}}
{"type":"item.completed","item":{"type":"agent_message","text":"{\"outcome\":\"done\"}"}}
{"type":"item.completed","item":{"type":"reasoning","text":"Hm."}}
{"type":"turn.completed","usage":{"input_tokens":1}}
`, `{"outcome":"done"}`, ""},
	{true, `{"type":"item.completed","item":{"type":"agent_message","text":"Looking."}}
{"type":"turn.failed","error":{"message":"stream disconnected"}}
`, "", "stream disconnected"},
}

func read(t *testing.T, codex bool, printed string, size int) (report, complaint string) {
	w, found := harness.Reader(harnesses[codex])
	for piece := range slices.Chunk([]byte(printed), size) {
		n, err := w.Write(piece)
		require.NoError(t, err)
		require.Len(t, piece, n)
	}
	return found()
}

func TestOnlyAProgramsLastWordIsTaken(t *testing.T) {
	t.Parallel()
	for _, o := range outputs {
		report, complaint := read(t, o.codex, o.printed, 7)
		assert.Equal(t, []string{o.report, o.complaint}, []string{report, complaint}, o.printed)
	}
}

func TestALineThatIsTooLongIsSkipped(t *testing.T) {
	t.Parallel()
	w, found := harness.Reader(blueprint.ClaudeCode)
	_, err := io.WriteString(w, `{"type":"result","structured_output":"`+strings.Repeat("a", 4<<20)+"\"}\n")
	require.NoError(t, err)
	report, _ := found()
	assert.Empty(t, report)

	_, err = io.WriteString(w, outputs[0].printed)
	require.NoError(t, err)
	report, _ = found()
	assert.Equal(t, outputs[0].report, report)
}

func FuzzOutput(f *testing.F) {
	for _, o := range outputs {
		f.Add(o.codex, o.printed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, codex bool, printed string, size uint8) {
		report, complaint := read(t, codex, printed, len(printed)+1)
		splitReport, splitComplaint := read(t, codex, printed, int(size)+1)
		assert.Equal(t, []string{report, complaint}, []string{splitReport, splitComplaint})
		assert.LessOrEqual(t, len(report)+len(complaint), len(printed))
	})
}
