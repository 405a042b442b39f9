package controlplane_test

import (
	"testing"
)

func (furnished) furnishTeam(*testing.T, *rig) {}

func teamCases() map[string]operationCase { return nil }
