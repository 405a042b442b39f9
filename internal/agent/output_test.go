package agent_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/agent"
)

var omission = regexp.MustCompile(`(?s)^(.*)\n\[\.\.\. (\d+) bytes omitted \.\.\.\]\n(.*)$`)

func randomText(random *rand.Rand, most int, pieces ...string) string {
	var text strings.Builder
	for range random.IntN(most) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestOutputKeepsBothEndsHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text := randomText(random, 300, "a", "b", "é", "世", "😀", "\n")
		limit := 30 + random.IntN(300)
		output := agent.NewOutput(limit)
		for rest := text; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 1+random.IntN(400)))
			fmt.Fprint(output, rest[:n])
			rest = rest[n:]
		}
		if len(text) <= limit {
			require.Equal(t, text, output.String())
			continue
		}
		parts := omission.FindStringSubmatch(output.String())
		require.NotNil(t, parts, output.String())
		head, tail := parts[1], parts[3]
		omitted, _ := strconv.Atoi(parts[2])
		require.True(t, strings.HasPrefix(text, head) && strings.HasSuffix(text, tail), "%q from %q", parts[0], text)
		require.InDelta(t, len(text), len(head)+omitted+len(tail), 1)
		require.LessOrEqual(t, len(head)+len(tail), limit)
		require.Greater(t, len(head)+len(tail), limit/2)
	}
}

func TestOutputDoesNotGrow(t *testing.T) {
	output, chunk := agent.NewOutput(32<<10), bytes.Repeat([]byte("y\n"), 2000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 250_000 {
		_, _ = output.Write(chunk)
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20), "after a gigabyte")
}
