package controlplane

import (
	"context"

	"github.com/devboxes/devboxes/controlplane/data"
)

// Rotation is how far the stored values are from needing only the first encryption key.
type Rotation = data.Rotation

// InspectKeys reports what RotateKey would have to do.
func (s *Server) InspectKeys(ctx context.Context) (Rotation, error) {
	return s.services.data.InspectKeys(ctx)
}

// RotateKey encrypts every stored value with the first key, unless a replica still seals with another.
func (s *Server) RotateKey(ctx context.Context) (Rotation, error) {
	return s.services.data.RotateKey(ctx)
}

// ForgetReplicas is for a caller who knows that none is running. One that was killed otherwise
// counts for another minute.
func (s *Server) ForgetReplicas(ctx context.Context) error { return s.store.DeleteReplicas(ctx) }
