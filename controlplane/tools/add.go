package tools

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/toolserver"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const authorization = "Authorization"

// AddToolServer implements tool.add.
func (s *Service) AddToolServer(ctx context.Context, req *v1.AddToolServerRequest) (*v1.AddToolServerResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	c, err := s.tidy(ctx, req)
	if err != nil {
		return nil, err
	}
	res := &v1.AddToolServerResponse{}
	if c.Auth != v1.ToolAuth_TOOL_AUTH_OAUTH {
		res.Server, err = s.connect(ctx, c)
	} else if res.AuthorizationUrl, err = s.begin(ctx, c); err == nil {
		res.Server, err = s.view(ctx, c.Name)
	}
	return res, err
}

// CheckToolServer implements tool.check.
func (s *Service) CheckToolServer(ctx context.Context, req *v1.CheckToolServerRequest) (*v1.CheckToolServerResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	organization := access.From(ctx).Organization
	row, err := find(ctx, s.Store.Queries, organization, req.GetName())
	if err != nil {
		return nil, err
	}
	c, err := s.open(row)
	if err != nil {
		return nil, err
	}
	res := &v1.CheckToolServerResponse{}
	if err = s.relist(ctx, c); err != nil {
		// That may be how it came to light that the grant has ended.
		if now, unread := find(ctx, s.Store.Queries, organization, c.Name); unread == nil && now.Lapse != "" {
			res.AuthorizationUrl, err = s.begin(ctx, c)
		}
	}
	if err == nil {
		res.Server, err = s.view(ctx, c.Name)
	}
	return res, err
}

func (s *Service) relist(ctx context.Context, c server) error {
	catalog, count, err := s.list(ctx, c, func(ctx context.Context, refused string) (toolserver.Credential, error) {
		credential, err := s.Credential(ctx, c.Organization, c.Name, c.URL, refused)
		if _, worded := refuse.Reason(err); err != nil && !worded && ctx.Err() == nil {
			s.Log.Error("could not read a tool server's credential", "organization", c.Organization, "error", err)
			err = refuse.NotReady("the control plane could not read the credential of %s; try again later", c.Name)
		}
		return credential, err
	})
	if err != nil {
		return err
	}
	return s.Store.SetToolCatalog(ctx, db.SetToolCatalogParams{OrganizationID: c.Organization, Name: c.Name, URL: c.URL, Catalog: catalog, ToolCount: count})
}

func (s *Service) tidy(ctx context.Context, req *v1.AddToolServerRequest) (c server, err error) {
	caller := access.From(ctx)
	c = server{Organization: caller.Organization, Name: strings.ToLower(req.GetName()), Auth: req.GetAuth(), Runner: strings.ToLower(strings.TrimSpace(req.GetRunner()))}
	c.ThroughRunner = req.GetThroughRunner() || c.Runner != ""
	if c.URL, err = tidyURL(req.GetUrl()); err != nil {
		return c, refuse.Invalid("%v", err)
	}
	local := egress.IsLoopbackHost(c.origin().Hostname())
	if err := caller.CheckLocal(local); err != nil {
		return c, err
	}
	if c.origin().Scheme != "https" && !local && !c.ThroughRunner {
		return c, refuse.Invalid("calls and their credential would cross the internet in the clear; give an https:// URL, or add --through-runner for a private server")
	}
	if c.Runner != "" {
		if exists, err := s.Store.RunnerExists(ctx, c.Organization, c.Runner); err != nil {
			return c, err
		} else if !exists {
			return c, refuse.NotFound("no Runner is named %q; make it with `devboxes runner create %[1]s`", c.Runner)
		}
	}
	err = c.signIn(req)
	return c, err
}

// tidyURL keeps a final slash and a query, which some endpoints need.
func tidyURL(text string) (string, error) {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "#")
	text, query, _ := strings.Cut(text, "?")
	address, err := giturl.ParseBase(text)
	if err != nil {
		return "", err
	}
	if address.Path != "" && strings.HasSuffix(text, "/") {
		address.Path += "/"
	}
	values, err := url.ParseQuery(query)
	address.RawQuery = values.Encode()
	return address.String(), err
}

// reserved are the headers that HTTP and MCP have uses of their own for.
var reserved = []string{"Host", "Accept", "Accept-Encoding", "Connection", "Transfer-Encoding", "Upgrade", "Te", "Trailer", "Last-Event-Id"}

func (c *server) signIn(req *v1.AddToolServerRequest) error {
	secret, client := strings.TrimSpace(req.GetSecret()), strings.TrimSpace(req.GetClientId())
	header := http.CanonicalHeaderKey(strings.TrimSuffix(strings.TrimSpace(req.GetHeader()), ":"))
	switch oauth := c.Auth == v1.ToolAuth_TOOL_AUTH_OAUTH; {
	case !oauth && (client != "" || len(req.GetScopes()) > 0):
		return refuse.Invalid("a client and scopes are for OAuth; add --oauth")
	case oauth && header != "":
		return refuse.Invalid("OAuth uses the header Authorization; leave out --header")
	case oauth && secret != "" && client == "":
		return refuse.Invalid("with OAuth, the secret is that of a client; name it with --client-id")
	case oauth:
		scopes := strings.Fields(strings.ReplaceAll(strings.Join(req.GetScopes(), " "), ",", " "))
		c.Header, c.OAuth = authorization, grant{Given: client != "", ClientID: client, ClientSecret: secret, Scopes: scopes}
		return nil
	case c.Auth == v1.ToolAuth_TOOL_AUTH_UNSPECIFIED && secret+header != "":
		return refuse.Invalid("a secret and its header need the auth TOOL_AUTH_HEADER")
	case c.Auth == v1.ToolAuth_TOOL_AUTH_UNSPECIFIED:
		return nil
	}

	c.Header, c.Value = cmp.Or(header, authorization), secret
	switch {
	case !httpguts.ValidHeaderFieldName(c.Header):
		return refuse.Invalid("give only the header's name, such as X-Api-Key; its value goes on stdin")
	case slices.Contains(reserved, c.Header), strings.HasPrefix(c.Header, "Mcp-"), strings.HasPrefix(c.Header, "Content-"):
		return refuse.Invalid("the header %s cannot carry a secret; name the one that the server's documentation gives", c.Header)
	case secret == "" || !httpguts.ValidHeaderFieldValue(secret):
		return refuse.Invalid("the secret must be one line of text; give it on stdin")
	case c.Header == authorization && !strings.Contains(secret, " "):
		c.Value = "Bearer " + secret
	}
	return nil
}
