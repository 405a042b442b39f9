// Package devboxesv1 is the API's messages, as the .proto files beside it define them.
package devboxesv1

// Add counts more model calls into u. One unpriced call leaves the sum without a cost.
func (u *Usage) Add(more *Usage) {
	if more.GetTurns() == 0 {
		return
	}
	if more.CostMicros == nil || u.Turns > 0 && u.CostMicros == nil {
		u.CostMicros = nil
	} else {
		u.CostMicros = new(u.GetCostMicros() + more.GetCostMicros())
	}
	u.Turns += more.Turns
	u.InputTokens += more.InputTokens
	u.OutputTokens += more.OutputTokens
	u.CacheReadTokens += more.CacheReadTokens
	u.CacheWriteTokens += more.CacheWriteTokens
}

// Tokens is the sum of the four kinds.
func (u *Usage) Tokens() int64 {
	return u.GetInputTokens() + u.GetOutputTokens() + u.GetCacheReadTokens() + u.GetCacheWriteTokens()
}
