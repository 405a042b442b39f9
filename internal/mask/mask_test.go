package mask_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/mask"
)

const secret = `p@ss w/rd"<é>?~(1)`

func TestSpellings(t *testing.T) {
	m := mask.New(secret + "\r\n")
	for _, spelling := range []string{
		secret,
		base64.StdEncoding.EncodeToString([]byte(secret)),
		base64.RawURLEncoding.EncodeToString([]byte(secret)),
		hex.EncodeToString([]byte(secret)),
		fmt.Sprintf("%X", secret),
		`p%40ss+w%2Frd%22%3C%C3%A9%3E%3F~%281%29`,
		`p%40ss%20w%2Frd%22%3C%C3%A9%3E%3F~(1)`,
		`p%40ss%20w/rd%22%3C%C3%A9%3E%3F~%281%29`,
		`p@ss w/rd\"<é>?~(1)`,
		`p@ss w/rd\"\u003cé\u003e?~(1)`,
		`p@ss w/rd\"<\u00e9>?~(1)`,
		`p@ss w\/rd\"<\u00e9>?~(1)`,
	} {
		assert.Equal(t, "a *** b", m.String("a "+spelling+" b"), spelling)
	}
}

func TestBase64AtEveryPlaceInFoldedLines(t *testing.T) {
	m := mask.New(secret)
	for _, width := range []int{64, 76} {
		line := regexp.MustCompile(fmt.Sprintf(".{%d}", width))
		for _, lineEnd := range []string{"\n", "\r\n"} {
			for before := range 120 {
				encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("u", before) + ":" + secret + "tail"))
				masked := m.String(line.ReplaceAllString(encoded, "$0"+lineEnd))
				require.Equal(t, 1, strings.Count(masked, "***"), masked)
				left := len(strings.NewReplacer("\r", "", "\n", "", "*", "").Replace(masked))
				require.LessOrEqual(t, left, len(encoded)-len(secret)*4/3+1, masked)
			}
		}
	}
}

func TestLinesOverlapsAndShortValues(t *testing.T) {
	key := "-----BEGIN KEY-----\r\n  first long line\r\nab\r\nsecond long line\r\n-----END KEY-----\r\n"
	m := mask.New(key, "abcdefgh", "efghijkl", "xabcdefghy", "1234567", "日本語の秘密", "        ", "user=ab\npw=k9x2")
	for text, want := range map[string]string{
		key:                                   "***\r\n",
		strings.ReplaceAll(key, "\r\n", "\n"): "***\n",
		"1: first long line\n2: ab\n":         "1: ***\n2: ab\n",
		"-----BEGIN KEY----- 1234567 日本語の秘密":  "-----BEGIN KEY----- 1234567 日本語の秘密",
		"+user=ab\n+pw=k9x2\n":                "+***\n",
		"(abcdefghijkl) (xabcdefghz) abcdefg": "(***) (x***z) abcdefg",
	} {
		assert.Equal(t, want, m.String(text))
	}
}

func TestWriterHoldsBackOnlyWhatCouldMatch(t *testing.T) {
	var out bytes.Buffer
	w := mask.New("secret-value").Writer(&out)
	for _, step := range [][2]string{
		{"compiling...", "compiling..."},
		{" a sec", " a "},
		{"ond\n", "second\n"},
		{"ends as its base64 starts: c2V\n", "ends as its base64 starts: c2V\n"},
		{"secret-", ""},
		{"value", "***"},
		{" secret", " "},
	} {
		_, err := io.WriteString(w, step[0])
		require.NoError(t, err)
		assert.Equal(t, step[1], string(out.Next(out.Len())))
	}
	require.NoError(t, w.Close())
	assert.Equal(t, "secret", out.String())
}

// maskSlowly is the definition: cover every occurrence, then replace each covered stretch.
func maskSlowly(text string, secrets []string) string {
	covered := []byte(text)
	for i := range text {
		for _, secret := range secrets {
			if strings.HasPrefix(text[i:], secret) {
				copy(covered[i:], make([]byte, len(secret)))
			}
		}
	}
	return regexp.MustCompile("\x00+").ReplaceAllString(string(covered), "***")
}

func TestAnySplitGivesTheSameOutput(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(n int) (s string) {
		for range n {
			s += string("xxy"[random.IntN(3)]) // so that secrets overlap themselves and each other
		}
		return s
	}
	for range 1000 {
		secrets := []string{word(8), word(9), word(8 + random.IntN(8))}
		m, plain := mask.New(secrets...), word(random.IntN(60))+secrets[2][:random.IntN(len(secrets[2])+1)]+word(random.IntN(60))
		require.Equal(t, maskSlowly(plain, secrets), m.String(plain), "%q in %q", secrets, plain)
		found, err := m.Contains(iotest.OneByteReader(strings.NewReader(plain)))
		require.NoError(t, err)
		require.Equal(t, m.String(plain) != plain, found)

		encoded := base64.StdEncoding.EncodeToString([]byte(word(57) + plain))
		text := plain + "\n" + encoded[:76] + "\r\n" + encoded[76:] + hex.EncodeToString([]byte(plain))
		var out strings.Builder
		w := m.Writer(&out)
		for rest := text; rest != ""; {
			n, err := io.WriteString(w, rest[:min(len(rest), random.IntN(12))])
			require.NoError(t, err)
			rest = rest[n:]
		}
		require.NoError(t, w.Close())
		require.Equal(t, m.String(text), out.String(), "%q in %q", secrets, text)
	}
}

// A write of one byte is too short for any of it to be skipped.
func TestLargeWritesHideAndHoldBackTheSameAsSingleBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	noise := func(n int) string {
		const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
		text := make([]byte, n)
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	fold := func(s string) (folded string) {
		width, lineEnd := []int{64, 76}[random.IntN(2)], []string{"\n", "\r\n"}[random.IntN(2)]
		for line := range slices.Chunk([]byte(s), width) {
			folded += lineEnd + string(line)
		}
		return folded
	}
	for range 300 {
		value := noise(8 + random.IntN(1<<random.IntN(9)))
		m, text := mask.New(value), ""
		for range 10 {
			inside := []byte(noise(random.IntN(300)) + value + noise(random.IntN(300)))
			text += " " + string(inside) + " " + fold(base64.StdEncoding.EncodeToString(inside)) + " " + fold(hex.EncodeToString(inside))
		}
		var got, want bytes.Buffer
		large, small := m.Writer(&got), m.Writer(&want)
		for chunk := range slices.Chunk([]byte(text), 300+random.IntN(2000)) {
			_, _ = large.Write(chunk)
			for b := range slices.Chunk(chunk, 1) {
				_, _ = small.Write(b)
			}
			require.Equal(t, want.Len(), got.Len(), value)
		}
		require.NoError(t, errors.Join(large.Close(), small.Close()))
		require.Equal(t, want.String(), got.String(), value)
		require.Equal(t, 30, strings.Count(got.String(), mask.Replacement), value)
	}
}

func TestMemoryDoesNotGrowWithTheStream(t *testing.T) {
	w := mask.New("aaaaaaaa", strings.Repeat("a", 1000)+"b").Writer(io.Discard)
	for _, unit := range []string{"a", "61", "YWFh", "\r", "\n"} {
		stream := bytes.Repeat([]byte(unit), 4<<20/len(unit))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := w.Write(stream)
		runtime.ReadMemStats(&after)
		require.NoError(t, err)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20), unit)
	}
}

func TestErrorsPassThrough(t *testing.T) {
	m := mask.New(secret)
	_, err := m.Contains(iotest.ErrReader(io.ErrUnexpectedEOF))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)

	r, pipe := io.Pipe()
	r.Close()
	w := m.Writer(pipe)
	_, err = io.WriteString(w, "text ")
	require.ErrorIs(t, err, io.ErrClosedPipe)
	assert.ErrorIs(t, w.Close(), io.ErrClosedPipe)
}

func TestNoSecretsCostNothing(t *testing.T) {
	for _, m := range []*mask.Masker{nil, mask.New(), mask.New("short")} {
		w, line := m.Writer(io.Discard), []byte("short")
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			_, _ = w.Write(line)
			_ = m.String("short")
		}))
	}
}

func BenchmarkWriter(b *testing.B) {
	log := bytes.Repeat([]byte("ok  \tgithub.com/acme/api/internal/server\t0.412s\tcoverage: 81.3% of statements\n"), 400)
	for _, count := range []int{0, 1, 50} {
		b.Run(fmt.Sprint(count, " secrets"), func(b *testing.B) {
			secrets := make([]string, count)
			for i := range secrets {
				secrets[i] = fmt.Sprintf("%c_token_%032d", 'A'+i, i)
			}
			var out bytes.Buffer
			w := mask.New(secrets...).Writer(&out)
			b.SetBytes(int64(len(log)))
			for b.Loop() {
				out.Reset()
				_, _ = w.Write(log)
			}
		})
	}
}
