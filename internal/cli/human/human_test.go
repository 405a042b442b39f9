package human_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/usage"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func reads[T any](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		got, err := parse(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range append(bad, "", "-1", "lots", "1,5", "1e3", "99999999999999999999999") {
		_, err := parse(text)
		assert.Error(t, err, text)
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	reads(t, human.ParseCount, map[string]int64{"0": 0, "010": 10, "200 K": 200e3, "1.5m": 1.5e6, "1,000,000": 1e6, "1_000": 1e3}, "1.5", "5x")
	reads(t, human.ParseBytes, map[string]int64{"0": 0, "2g": 2 << 30, "2 GB": 2 << 30, "2Gi": 2 << 30, "512MiB": 512 << 20, "0.1k": 102}, "512")
	reads(t, human.ParseMoney, map[string]usage.Money{"5": 5e6, "$5": 5e6, ".07": 70e3, "$1,000.50": 1000.5e6, "5 USD": 5e6}, "0.0000001", "€5")
	reads(t, human.ParseDuration, map[string]time.Duration{
		"0": 0, "1h 30M": 90 * time.Minute, "45 min": 45 * time.Minute, "1.5 hours": 90 * time.Minute, "2d": 48 * time.Hour,
	}, "5", "-5m")
}

func TestValuesAsPeopleReadThem(t *testing.T) {
	assert.Equal(t, []string{"999", "1k", "12.3k", "1M"}, []string{human.Count(999), human.Count(1000), human.Count(12_345), human.Count(999_999)})
	assert.Equal(t, []string{"0.4s", "12s", "1m00s", "2h03m"}, []string{
		human.Duration(400 * time.Millisecond), human.Duration(12 * time.Second), human.Duration(59900 * time.Millisecond), human.Duration(123 * time.Minute),
	})
	assert.Empty(t, human.Usage(nil))
	assert.Equal(t, "1.5k tokens", human.Cost(&v1.Usage{InputTokens: 1000, CacheReadTokens: 500}), "an unpriced model")
	assert.Equal(t, "9 tokens · <$0.01", human.Usage(&v1.Usage{OutputTokens: 9, CostMicros: new(int64(40))}))
}
