package controlplane_test

import (
	"testing"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

func (furnished) furnishTools(*testing.T, *rig) {}

func toolsCases(*runnerv1.Lease) map[string]operationCase { return nil }
