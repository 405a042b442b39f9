package controlplane

import (
	"context"
	"fmt"
	"net/http"

	"connectrpc.com/connect"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/blueprints"
	"github.com/devboxes/devboxes/controlplane/dispatch"
	"github.com/devboxes/devboxes/controlplane/project"
	"github.com/devboxes/devboxes/internal/tunnel"
	"github.com/devboxes/devboxes/proto/devboxes/runner/v1/runnerv1connect"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

const (
	maxRequestBytes = 2 << 20
	// maxRunnerBytes fits a checkpoint: bundles, diffs and a transcript.
	maxRunnerBytes = 96 << 20
	// Below this size, compressing costs more time than it saves.
	compressFromBytes = 8 << 10
)

// routes is the one place where handlers are built, so none can miss the Guard. Tunnels end with life.
func (s *Server) routes(life context.Context) http.Handler {
	guard := &access.Guard{Store: s.store, Signer: s.organizations.Signer, Log: s.config.Logger}
	guarded := connect.WithHandlerOptions(guard.Options(maxRequestBytes), connect.WithCompressMinBytes(compressFromBytes))

	mux := http.NewServeMux()
	mux.Handle(api.NewOrganizationServiceHandler(s.organizations, guarded))
	mux.Handle(api.NewProjectServiceHandler(&project.Service{Store: s.store}, guarded))
	mux.Handle(api.NewBlueprintServiceHandler(&blueprints.Service{Store: s.store}, guarded))
	mux.Handle(api.NewSessionServiceHandler(s.dispatch.Sessions, guarded))
	mux.Handle(api.NewRunnerServiceHandler(&dispatch.Runners{Store: s.store, Signer: guard.Signer}, guarded))
	mux.Handle(api.NewSecretServiceHandler(s.dispatch.Secrets, guarded))
	mux.Handle(api.NewProviderServiceHandler(s.dispatch.Sessions.Providers, guarded))
	mux.Handle(api.NewForgeServiceHandler(s.dispatch.Publisher.Forges, guarded))

	inside := http.NewServeMux()
	inside.Handle(runnerv1connect.NewDispatchServiceHandler(s.dispatch, guard.Options(maxRunnerBytes), connect.WithCompressMinBytes(compressFromBytes)))
	mux.HandleFunc("GET "+tunnel.Path, guard.RunnersOnly(func(w http.ResponseWriter, r *http.Request) {
		s.tunnels.Add(1)
		defer s.tunnels.Done()
		tunnel.Serve(w, r.WithContext(life), inside)
	}))

	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if s.store.Pool.Ping(r.Context()) != nil || s.config.Ready != nil && !s.config.Ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
