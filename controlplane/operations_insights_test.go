package controlplane_test

import (
	"testing"
)

func (furnished) furnishInsights(*testing.T) {}

func insightsCases() map[string]operationCase { return nil }
