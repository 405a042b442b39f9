package seal_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/seal"
)

func TestAValueOpensOnlyWithItsKeyInItsPlace(t *testing.T) {
	key := seal.NewKey()
	sealed := key.Seal([]byte("the value"), "here")
	assert.NotContains(t, string(sealed), "the value")

	saved, err := seal.ParseKey("\ufeff" + key.Encode() + "\r\n")
	require.NoError(t, err)
	value, err := saved.Open(sealed, "here")
	require.NoError(t, err)
	assert.Equal(t, "the value", string(value))

	_, err = key.Open(sealed, "there")
	require.ErrorIs(t, err, seal.ErrWrongKey)
	_, err = seal.NewKey().Open(sealed, "here")
	require.ErrorIs(t, err, seal.ErrWrongKey)
	for i := range sealed {
		altered := slices.Clone(sealed)
		altered[i] ^= 1
		_, err = key.Open(altered, "here")
		require.ErrorIs(t, err, seal.ErrWrongKey)
		_, err = key.Open(sealed[:i], "here")
		require.ErrorIs(t, err, seal.ErrWrongKey)
	}
}

func TestAShortKeyIsRefused(t *testing.T) {
	_, err := seal.ParseKey("c2hvcnQ=")
	assert.ErrorContains(t, err, "generate-key")
}
