package usage

import (
	_ "embed"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// PricesDate is the day on which the built-in prices were compiled.
const PricesDate = "2026-12-25"

// Listing is a model's row in the built-in price table.
type Listing struct {
	Model string
	Price Price
	// ContextWindow is the most input, in tokens, that Price holds for. Some models accept more
	// at a higher price.
	ContextWindow int64
}

//go:embed prices.csv
var pricesCSV string

var listings = sync.OnceValue(func() []Listing {
	var all []Listing
	for line := range strings.Lines(pricesCSV) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var (
			l                                    Listing
			input, output, cacheRead, cacheWrite float64
		)
		if _, err := fmt.Sscan(strings.ReplaceAll(line, ",", " "), &l.Model, &input, &output, &cacheRead, &cacheWrite, &l.ContextWindow); err != nil {
			panic(fmt.Sprintf("prices.csv: %q: %v", line, err))
		}
		l.Price = Price{Input: dollars(input), Output: dollars(output), CacheRead: dollars(cacheRead), CacheWrite: dollars(cacheWrite)}
		all = append(all, l)
	}
	return all
})

func dollars(amount float64) Money { return Money(math.Round(amount * float64(Dollar))) }

// Listings returns the built-in price table, ordered by model.
func Listings() []Listing { return slices.Clone(listings()) }

var snapshotDate = regexp.MustCompile(`-\d{4}-?\d{2}-?\d{2}$`)

// Lookup finds a model by its maker's id, with or without a snapshot's date. No other suffix
// matches, as a name like gpt-5.5-pro costs many times its prefix.
func Lookup(modelID string) (Listing, bool) {
	family := snapshotDate.ReplaceAllString(strings.ToLower(strings.TrimSpace(modelID)), "")
	for _, l := range listings() {
		if l.Model == family {
			return l, true
		}
	}
	return Listing{}, false
}
