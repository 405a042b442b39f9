package mcp

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"pgregory.net/rapid"

	"github.com/devboxes/devboxes/internal/operation"
)

func TestNoToolTakesOrGivesASecret(t *testing.T) {
	for _, tool := range tools {
		for _, message := range []protoreflect.MessageDescriptor{tool.op().Method.Input(), tool.op().Method.Output()} {
			for _, inner := range append(operation.Nested(message), message) {
				for _, field := range operation.Fields(inner) {
					assert.False(t, field.Secret(), "%s has %s", tool.operation, field.FullName())
				}
			}
		}
	}
}

func TestWindowsJoinUpToTheWholeText(t *testing.T) {
	cut := regexp.MustCompile(`\n\[Cut at byte \d+ of \d+\. For the rest, call again with offset (\d+)\.\]$`)
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		for _, piece := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "é", "🙂", "a line\n"}), 0, 6).Draw(t, "pieces") {
			text.WriteString(strings.Repeat(piece, rapid.IntRange(1, maxAnswerBytes/2).Draw(t, "times")))
		}
		whole := text.String()
		var joined string
		for offset := 0; ; {
			part, err := window(whole, offset)
			require.NoError(t, err)
			require.True(t, utf8.ValidString(part))
			require.Less(t, len(part), maxAnswerBytes+100)
			note := cut.FindStringSubmatch(part[max(0, len(part)-100):])
			if note == nil {
				require.Equal(t, whole, joined+part)
				break
			}
			joined += strings.TrimSuffix(part, note[0])
			offset, _ = strconv.Atoi(note[1])
		}
		require.True(t, utf8.ValidString(clip(whole, 1001)))
	})
}
