// Package usage counts what model calls consume, in tokens and in money.
package usage

import "fmt"

// Tokens counts one or more model calls. The four kinds never overlap, whatever the API reports.
type Tokens struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
}

// Total is what a token budget counts.
func (t Tokens) Total() int64 { return t.Input + t.Output + t.CacheRead + t.CacheWrite }

// Money is an amount in millionths of a US dollar.
type Money int64

// Dollar is one US dollar.
const Dollar Money = 1_000_000

// String rounds to cents, but never shows a real cost as nothing.
func (m Money) String() string {
	if m > 0 && m < Dollar/100 {
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", float64(m)/float64(Dollar))
}

// Price is what a million tokens of each kind cost.
type Price struct {
	Input, Output, CacheRead, CacheWrite Money
}

// Cost prices one call, rounding up.
func (p Price) Cost(t Tokens) Money {
	const million = 1_000_000
	sum := Money(t.Input)*p.Input + Money(t.Output)*p.Output +
		Money(t.CacheRead)*p.CacheRead + Money(t.CacheWrite)*p.CacheWrite
	return (sum + million - 1) / million
}
