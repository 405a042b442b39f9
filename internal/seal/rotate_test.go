package seal_test

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/seal"
)

// The last release sealed "the value" for "here" so.
const releasedKey, releasedValue = "DJeVziu+kuFAOLQcGrRcy8RRPlRxa/L2CgeRnwKzTBw=", "ATW0h6U0LtAw4JQ0hsrk6/bCgKHnFAKrqfX6mXjaNuQx/3pjv4NFRWyeoNJZO1pDD/E="

func TestAResealedValueNeedsOnlyTheNewKey(t *testing.T) {
	first, err := seal.ParseKey(releasedKey)
	require.NoError(t, err)
	released, err := base64.StdEncoding.DecodeString(releasedValue)
	require.NoError(t, err)

	for _, sealed := range [][]byte{released, first.Seal([]byte("the value"), "here")} {
		for old, rotations := first, 0; rotations < 3; rotations++ {
			next := seal.NewKey()
			for _, both := range []seal.Key{old.With(next), next.With(old)} {
				value, err := both.Open(sealed, "here")
				require.NoError(t, err)
				assert.Equal(t, "the value", string(value))
			}
			sealed, err = next.With(old).Reseal(sealed)
			require.NoError(t, err)

			value, err := next.Open(sealed, "here")
			require.NoError(t, err)
			assert.Equal(t, "the value", string(value))
			_, err = next.Open(sealed, "there")
			require.ErrorIs(t, err, seal.ErrWrongKey)
			_, err = old.Open(sealed, "here")
			require.ErrorIs(t, err, seal.ErrWrongKey)
			_, err = old.Reseal(sealed)
			require.ErrorIs(t, err, seal.ErrWrongKey)
			assert.False(t, bytes.Contains(sealed, released[1:]), "the old key would open what lies in it")
			old = next
		}
	}
}

func TestSeveralKeysAreReadAsPeopleWriteThem(t *testing.T) {
	a, b := seal.NewKey(), seal.NewKey()
	for _, layout := range []string{"<a>\n<b>", "\ufeff<a>\r\n\r\n\ufeff<b>\r\n", "<a>,<b>", " <a>, <b>, <a>"} {
		key, err := seal.ParseKey(strings.NewReplacer("<a>", a.Encode(), "<b>", b.Encode()).Replace(layout))
		require.NoError(t, err)
		assert.True(t, key == a.With(b) && key.First() == a, layout)
	}
	for text, words := range map[string]string{
		"\ufeff": "empty", a.Encode() + b.Encode(): "one to a line", a.Encode() + "\nold": "32 bytes", strings.Repeat(a.Encode()+"\n", 11): "at most 10",
	} {
		_, err := seal.ParseKey(text)
		assert.ErrorContains(t, err, words)
	}
}
