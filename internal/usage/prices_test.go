package usage_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/usage"
)

func TestLookup(t *testing.T) {
	t.Parallel()
	for id, family := range map[string]string{
		"claude-opus-5":             "claude-opus-5",
		"claude-opus-5-5":           "claude-opus-5-5",
		"claude-haiku-4-5-20251001": "claude-haiku-4-5",
		"gpt-5.5-2026-04-23":        "gpt-5.5",
		"GPT-6.2-Sol":               "gpt-6.2-sol",
		"claude-opus-5-99":          "",
		"gpt-5.5-pro":               "",
		"qwen3:32b":                 "",
		"":                          "",
	} {
		listing, ok := usage.Lookup(id)
		assert.Equal(t, family != "", ok, id)
		assert.Equal(t, family, listing.Model, id)
	}
}

func TestListedCost(t *testing.T) {
	t.Parallel()
	opus, ok := usage.Lookup("claude-opus-5-5")
	require.True(t, ok)
	cost := opus.Price.Cost(usage.Tokens{Input: 1_000, Output: 10_000, CacheRead: 1_000_000, CacheWrite: 100_000})
	assert.Equal(t, usage.Money(4_000+200_000+200_000+500_000), cost)
	assert.Equal(t, "$0.90", cost.String())
	assert.Equal(t, "<$0.01", opus.Price.Cost(usage.Tokens{CacheRead: 1}).String())
}

func TestTableIsSound(t *testing.T) {
	t.Parallel()
	_, err := time.Parse(time.DateOnly, usage.PricesDate)
	require.NoError(t, err)
	require.NotEmpty(t, usage.Listings())

	previous := ""
	for _, l := range usage.Listings() {
		assert.Less(t, previous, l.Model, "rows are ordered and unique")
		previous = l.Model

		p := l.Price
		assert.IsIncreasing(t, []usage.Money{0, p.CacheRead, p.Input, p.Output}, l.Model)
		assert.True(t, p.Input <= p.CacheWrite && p.CacheWrite < p.Output, "%s: columns are swapped", l.Model)
		assert.GreaterOrEqual(t, l.ContextWindow, int64(100_000), l.Model)
	}
}
