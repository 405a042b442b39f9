package controlplane_test

import (
	"testing"
)

func (furnished) furnishMachines(*testing.T, *rig) {}

func machinesCases() map[string]operationCase { return nil }
