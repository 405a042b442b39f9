package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/devboxes/devboxes/internal/operation"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/web/internal/prose"
	"github.com/devboxes/devboxes/web/ui"
)

const orgArea = "organization"

func (c *Console) mountOrganization() {
	c.mountOrgMembers()
	c.mountOrgTokens()
	c.mountOrgModels()
	c.mountOrgForges()
	c.mountOrgTools()
	c.mountOrgSecrets()
	c.mountOrgNotifiers()
	c.mountOrgTracing()
	c.screen("/organization/audit", showOrgAudit, nil)
	c.mountOrgSettings()
}

// orgTab is a page of the Organization, and the operation without which it is not offered.
type orgTab struct{ label, path, needs string }

var (
	orgTabs = []orgTab{
		{"Members", "", ""},
		{"Invitations", "invitations", "invitation.list"},
		{"Service accounts", "service-accounts", ""},
		{"Tokens", "tokens", ""},
		{"Connections", "models", ""},
		{"Audit log", "audit", "audit.list"},
		{"Settings", "settings", ""},
	}
	orgConnections = []orgTab{
		{"Models", "models", ""},
		{"Forges", "forges", ""},
		{"Tools", "tools", ""},
		{"Secrets", "secrets", "secret.list"},
		{"Notifiers", "notifiers", "notifier.list"},
		{"Tracing", "tracing", "tracing.get"},
	}
)

// orgView puts a body under the tab with that path.
func orgView(v *visit, path string, body templ.Component) view {
	tabs, title := orgLinks(v, orgTabs, path)
	return view{Area: orgArea, Title: title, Body: orgPage(v, tabs, nil, body)}
}

// orgConnectionView is orgView for a kind of connection.
func orgConnectionView(v *visit, path string, body templ.Component) view {
	tabs, _ := orgLinks(v, orgTabs, orgConnections[0].path)
	kinds, title := orgLinks(v, orgConnections, path)
	return view{Area: orgArea, Title: title, Body: orgPage(v, tabs, kinds, body)}
}

func orgLinks(v *visit, tabs []orgTab, path string) (links []ui.Link, current string) {
	for _, tab := range tabs {
		if tab.path == path {
			current = tab.label
		}
		if tab.needs == "" || v.can(tab.needs) {
			links = append(links, ui.Link{Label: tab.label, URL: v.link(orgArea, tab.path), Current: tab.path == path})
		}
	}
	return links, current
}

// orgOnward takes the address that an action revealed, to show it as a link. A form cannot be
// redirected to another site, which the content security policy forbids.
func orgOnward(v *visit) (next ui.Link) {
	if prose.IsWeb(v.done.Reveal) {
		next, v.done = ui.Link{Label: v.done.Say, URL: v.done.Reveal}, outcome{}
	}
	return next
}

// orgRoles offers the roles up to one.
func orgRoles(highest v1.Role) (roles []ui.Option) {
	for role := v1.Role_ROLE_VIEWER; role <= highest; role++ {
		roles = append(roles, ui.Option{Value: role.String(), Label: sentence(operation.RoleName(role))})
	}
	return roles
}

// orgEnum reads a choice whose value is an enum's name. Any other is out of range, so the operation refuses it.
func orgEnum[E ~int32](f *form, name string, values map[string]int32) E {
	if value, ok := values[f.text(name)]; ok {
		return E(value)
	}
	return -1
}

// orgLabel returns the label of a choice.
func orgLabel(choices []ui.Option, value fmt.Stringer) string {
	if at := slices.IndexFunc(choices, func(o ui.Option) bool { return o.Value == value.String() }); at >= 0 {
		return choices[at].Label
	}
	return ""
}

// orgList names some things, or says what it means that there are none.
func orgList(names []string, none string) string {
	if len(names) == 0 {
		return none
	}
	return strings.Join(names, ", ")
}

// orgProjects offers each Project.
func orgProjects(v *visit) ([]ui.Option, error) {
	res, err := v.Projects.ListProjects(v.ctx, &v1.ListProjectsRequest{})
	return options("", res.GetProjects(), (*v1.Project).GetName), err
}
