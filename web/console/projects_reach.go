package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"github.com/a-h/templ"

	"github.com/devboxes/devboxes/internal/blueprint"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// projectSecretList returns the Project's own secrets, and those of every Project.
func projectSecretList(v *visit) ([]*v1.Secret, error) {
	res, err := v.Secrets.ListSecrets(v.ctx, &v1.ListSecretsRequest{})
	return slices.DeleteFunc(res.GetSecrets(), func(s *v1.Secret) bool {
		return s.GetProject() != "" && !strings.EqualFold(s.GetProject(), projectName(v))
	}), err
}

func projectSecretNamed(secrets []*v1.Secret, name string) *v1.Secret {
	if i := slices.IndexFunc(secrets, func(s *v1.Secret) bool { return s.GetProject() != "" && s.GetName() == name }); i >= 0 {
		return secrets[i]
	}
	return nil
}

func showProjectSecrets(v *visit, _ *v1.Project) (templ.Component, error) {
	secrets, err := projectSecretList(v)
	return projectSecrets(v, secrets, projectSecretNamed(secrets, v.param("replace"))), err
}

func projectSecretUse(s *v1.Secret) string {
	switch {
	case s.GetHost() == "":
		return "In sandboxes"
	case s.GetPullUser() != "":
		return "To pull images from " + s.GetHost()
	case s.GetWrites():
		return "Only in requests to " + s.GetHost()
	}
	return "Only to read from " + s.GetHost()
}

func setProjectSecret(v *visit, f *form) (outcome, error) {
	secrets, err := projectSecretList(v)
	if err != nil {
		return outcome{}, err
	}
	name := f.text("name")
	// A form that did not show the host would let the value into sandboxes unawares.
	if host := projectSecretNamed(secrets, name).GetHost(); host != "" && f.row() != name && f.text("host") == "" {
		return outcome{}, wrong("name", fmt.Errorf("%s exists, and goes only to %s; use Replace beside it", name, host))
	}
	value := f.text("value")
	if strings.Contains(value, "\n") { // a file, such as a key, which may need its last line break
		value = f.whole("value")
	}
	_, err = v.Secrets.SetSecret(v.ctx, &v1.SetSecretRequest{
		Project: projectName(v), Name: name, Value: value, Host: f.text("host"), Writes: f.on("writes"), PullUser: f.text("pull_user"),
	})
	return outcome{Say: "Saved " + name + ".", Next: v.link("projects", projectName(v), "secrets")}, err
}

func deleteProjectSecret(v *visit, f *form) (outcome, error) {
	_, err := v.Secrets.DeleteSecret(v.ctx, &v1.DeleteSecretRequest{Project: projectName(v), Name: f.row()})
	return said("Deleted %s.", f.row()), err
}

func showProjectHosts(_ *visit, p *v1.Project) (templ.Component, error) {
	return projectHosts(p.GetWorkspace().GetAllowedHosts()), nil
}

func allowProjectHost(v *visit, f *form) (outcome, error) {
	_, err := v.Projects.AllowHost(v.ctx, &v1.AllowHostRequest{Name: projectName(v), Host: f.text("host")})
	return projectSaved, about("host", err)
}

func disallowProjectHost(v *visit, f *form) (outcome, error) {
	_, err := v.Projects.DisallowHost(v.ctx, &v1.DisallowHostRequest{Name: projectName(v), Host: f.row()})
	return projectSaved, err
}

func showProjectTools(v *visit, p *v1.Project) (templ.Component, error) {
	res, err := v.Tools.ListToolServers(v.ctx, &v1.ListToolServersRequest{})
	return projectTools(v, p, res.GetServers()), err
}

func grantProjectTool(v *visit, f *form) (outcome, error) {
	permission := v1.ToolPermission_TOOL_PERMISSION_APPROVAL
	if f.text("permission") == "allow" {
		permission = v1.ToolPermission_TOOL_PERMISSION_ALLOW
	}
	err := editProject(v, "tools", func(p *v1.Project) error {
		tools := map[string]v1.ToolPermission{}
		maps.Copy(tools, p.GetTools())
		tools[strings.ToLower(f.text("server")+"."+cmp.Or(f.text("tool"), blueprint.EveryTool))] = permission
		p.Tools = tools
		return nil
	})
	if connect.CodeOf(err) == connect.CodeFailedPrecondition { // the server has no such tool
		err = fieldError{"tool", err}
	}
	return projectSaved, about("tool", err)
}

func withdrawProjectTool(v *visit, f *form) (outcome, error) {
	return projectSaved, editProject(v, "tools", func(p *v1.Project) error {
		delete(p.Tools, f.row())
		return nil
	})
}
