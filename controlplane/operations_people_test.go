package controlplane_test

import (
	"testing"
)

func (furnished) furnishPeople(*testing.T, *rig) {}

func peopleCases() map[string]operationCase { return nil }
