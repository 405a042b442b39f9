package controlplane_test

import (
	"testing"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// furnishInsights leaves tracing off, so that a Run which ends calls nobody.
func (furnished) furnishInsights(*testing.T) {}

func insightsCases() map[string]operationCase {
	return map[string]operationCase{
		"insights.get": {viewer, absent, &v1.GetInsightsRequest{Project: mark}},

		"tracing.set": {admin, allowed, &v1.SetTracingRequest{
			Url: "https://traces.example.com", Headers: []*v1.TracingHeader{{Name: "Authorization", Value: hidden + "new"}},
		}},
		"tracing.get":    {admin, allowed, &v1.GetTracingRequest{}},
		"tracing.delete": {admin, allowed, &v1.DeleteTracingRequest{}},
	}
}
