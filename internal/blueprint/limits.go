package blueprint

import "time"

// MaxSize is the largest Blueprint, in bytes. It also bounds the text that aliases expand to.
const MaxSize = 256 << 10

// MaxItems is the most items that a step's for_each may have.
const MaxItems = 100

// Limits may rise but never fall: a committed Blueprint must parse in every later release.
const (
	maxSteps    = 100
	maxOutcomes = 20
	maxResults  = 20
	maxVisits   = 100
	maxActions  = 100
	maxName     = 63
	maxItem     = 1 << 10
	maxFolder   = 1 << 10
	maxQuestion = 4 << 10
	maxTimeout  = 24 * time.Hour
	// maxRun keeps a script under the 128 KiB that Linux allows one argument of sh.
	maxRun = 64 << 10
	// maxNodes counts keys and values with every alias expanded.
	maxNodes = 20_000
)
