package controlplane_test

import (
	"testing"
)

func (furnished) furnishData(*testing.T, *rig) {}

func dataCases() map[string]operationCase { return nil }
