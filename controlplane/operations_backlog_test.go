package controlplane_test

import (
	"testing"
)

func (furnished) furnishBacklog(*testing.T, *rig) {}

func backlogCases() map[string]operationCase { return nil }
