package controlplane_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/devboxes/devboxes/controlplane"
	"github.com/devboxes/devboxes/internal/testenv/mcptest"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestConsoleProjectSettings(t *testing.T) {
	t.Parallel()
	r, forge := start(t), startGitHub(t)
	forge.CreateRepository("shop", true, map[string]string{"go.mod": "module shop\n\ngo 1.24\n"})
	b := r.ownerWindow(controlplane.Founding{Name: "acme", Local: true})
	owner := b.person()
	forge.connect(owner, forge.Token)
	call(t, owner.AddProvider, &v1.AddProviderRequest{Provider: &v1.Provider{Name: "anthropic", Api: v1.ModelApi_MODEL_API_MESSAGES}, Key: "sk-ant-1"})
	call(t, owner.CreateRunner, &v1.CreateRunnerRequest{Name: "one"})
	const ok = http.StatusOK

	b.open("/o/acme/projects").shows(ok, "No Projects yet").press("New Project")
	b.complete("create-project-", "url", forge.front+"/acme/shop.git").shows(ok, "This is a proposal")
	b.complete("workspace-").shows(ok, "go test")
	b.complete("workspace-", "source", "image: alpine\r\nmemory: lots").objects("workspace-", "source", "Line 2")
	assert.Contains(t, b.heldIn("workspace-").Get("source"), "memory: lots")
	call(t, owner.AllowHost, &v1.AllowHostRequest{Name: "shop", Host: "late.example.com"})
	b.complete("workspace-", "source", "image: alpine\r\ntest: make").objects("workspace-", "source", "changed since you opened")
	b.complete("workspace-").complete("check-").shows(ok, "SHOP-1")

	b.open("/o/acme/projects/SHOP")
	b.complete("add-repository-", "url", forge.front+"/acme/api", "token", "another").objects("add-repository-", "token", "connected already")
	b.complete("add-repository-", "url", "git@git.example.com:acme/web.git", "token", "").objects("add-repository-", "token", "not connected")
	b.complete("add-repository-", "unread", "on").complete("set-branch-web", "base_branch", "a..b").objects("set-branch-web", "base_branch", "branch")
	b.complete("set-branch-web", "base_branch", "develop").complete("remove-repository-shop")
	b.complete("defaults-", "blueprint", "quick", "runner", "one")
	call(t, owner.DeleteRunner, &v1.DeleteRunnerRequest{Name: "one"})
	b.open("").complete("defaults-", "blueprint", "") // which must keep the Runner
	b.complete("budget-", "cost_micros", "$1,200.075", "time", "soon", "tokens", "1,234,567").objects("budget-", "time", "")
	b.complete("budget-", "time", "90m").complete("budget-", "turns", "40").shows(ok, "Saved")

	b.press("Models").complete("models-", "model", "opus").objects("models-", "model", "anthropic/opus")
	b.complete("models-", "model", "Anthropic/opus")
	b.complete("stages-", "model.plan", "big").objects("stages-", "model.plan", "strong, fast")
	b.complete("stages-", "model.plan", "fast", "step", "Triage", "effort.", "low").complete("stages-", "effort.plan", "max")

	b.press("Hosts").complete("allow-", "host", "two words").objects("allow-", "host", "")
	b.complete("allow-", "host", "API.example.com").complete("allow-", "host", "*.example.org").complete("disallow-api.example.com")

	b.press("Review").complete("trust-", "entries", "@Ada, bot:ci acme/core").complete("distrust-bot:ci")
	b.complete("review-", "ci_fixes", "101").objects("review-", "ci_fixes", "100")
	b.complete("review-", "ci_fixes", "0").complete("merge-", "automatic", "on", "method", "squash").complete("merge-").complete("review-")

	got := call(t, owner.GetProject, &v1.GetProjectRequest{Name: "shop"}).GetProject()
	assertProto(t, &v1.Project{
		Name: "shop", CreateTime: got.GetCreateTime(), Runner: "one", Model: "anthropic/opus",
		Repositories: []*v1.Repository{{Name: "web", Url: "https://git.example.com/acme/web.git", BaseBranch: "develop"}},
		Workspace:    &v1.Workspace{Image: "alpine", TestCommand: "make", AllowedHosts: []string{"*.example.org"}},
		Budget:       &v1.Budget{CostMicros: 1_200_075_000, Time: durationpb.New(90 * time.Minute), Tokens: 1_234_567, Turns: 40},
		Stages:       map[string]*v1.Stage{"plan": {Model: "fast", Effort: "max"}, "triage": {Effort: "low"}},
		Review:       &v1.ReviewPolicy{Trusted: []string{"user:ada", "team:acme/core"}, CiFixes: new(int32(0))},
		Merge:        &v1.MergePolicy{Automatic: true, Method: v1.MergeMethod_MERGE_METHOD_SQUASH},
	}, got)

	viewer := r.joinedWindow(owner, v1.Role_ROLE_VIEWER)
	for tab, words := range map[string]string{"": "develop", "/models": "triage", "/workspace": "alpine", "/hosts": "*.example.org", "/tools": "No tools", "/review": "squash", "/schedules": "No schedules"} {
		viewer.open("/o/acme/projects/shop"+tab).shows(ok, words)
		for node := range viewer.elementWithID("main").Descendants() {
			assert.NotEqual(t, "form", node.Data, tab)
		}
	}
	viewer.open("/o/acme/projects/shop/secrets").shows(http.StatusForbidden, "Not for your role")
	viewer.request(http.MethodPost, "/o/acme/projects/shop/review", url.Values{"do": {"merge"}}, "same-origin").shows(http.StatusForbidden, "squash")

	owner.cancel("SHOP-1")
	b.press("General").complete("delete-", "confirm", "shp").objects("delete-", "confirm", "type shop")
	b.complete("delete-", "confirm", "Shop").shows(ok, "No Projects yet")
}

func TestConsoleTaskboxWithToolsSecretsAndSchedules(t *testing.T) {
	t.Parallel()
	r := start(t)
	b := r.ownerWindow(controlplane.Founding{Name: "acme", Local: true})
	owner := b.person()
	call(t, owner.AddProvider, &v1.AddProviderRequest{Provider: &v1.Provider{Name: "anthropic", Api: v1.ModelApi_MODEL_API_MESSAGES}, Key: "sk-ant-1"})
	call(t, owner.AddToolServer, &v1.AddToolServerRequest{Name: "tracker", Url: mcptest.Start(t, mcptest.Options{}).URL})
	const ok = http.StatusOK

	b.open("/o/acme/projects/_new").complete("create-taskbox-", "name", "Ops").shows(ok, "No tools yet")
	b.complete("grant-", "tool", "absent").objects("grant-", "tool", "no such tool")
	b.complete("grant-", "tool", "").shows(ok, "Need approval").complete("grant-", "permission", "allow").shows(ok, "Allowed")
	b.complete("withdraw-tracker.%2A").shows(ok, "No tools yet")

	b.press("Secrets").complete("secret-", "name", "PATH", "value", "hunter2hunter2").objects("secret-", "name", "variable")
	b.complete("secret-", "name", "TOKEN", "host", "api.example.com").shows(ok, "Only to read from api.example.com")
	assert.NotContains(t, b.text(), "hunter2")
	b.complete("secret-", "name", "TOKEN", "value", "hunter3hunter3").objects("secret-", "anyway", "its host api.example.com")
	b.press("Replace").complete("secret-TOKEN", "value", "hunter3hunter3", "writes", "on").shows(ok, "Only in requests to api.example.com")
	b.complete("delete-TOKEN").shows(ok, "No secrets yet")

	b.press("Schedules").complete("schedule-", "name", "Triage", "task", "Sort the inbox", "cron", "0 25 * * *").objects("schedule-", "cron", "")
	b.complete("schedule-", "cron", "0 6 * * mon", "time_zone", "Mars/Base").objects("schedule-", "time_zone", "")
	b.complete("schedule-", "time_zone", "Asia/Tokyo").shows(ok, "06:00 JST")
	b.complete("pause-").complete("schedule-", "cron", "@daily").shows(ok, "Paused").complete("resume-").shows(ok, "00:00 JST")
	b.complete("run-").shows(ok, "Sort the inbox")

	member := r.joinedWindow(owner, v1.Role_ROLE_MEMBER).open("/o/acme/projects?q=OP").press("ops").press("Schedules").shows(ok, "OPS-1")
	member.press("triage").shows(ok, "Sort the inbox").shows(ok, "Run now")
	assert.Nil(t, member.elementWithID("schedule-"))
	member.open("/o/acme/projects?q=other").shows(ok, "No Project matches")

	owner.plainProject("api", remote)
	b.does("/o/acme/projects/api/schedules/triage", "delete").shows(http.StatusNotFound, "no such page")
	b.open("/o/acme/projects/ops/schedules/triage").complete("delete-").shows(ok, "No schedules yet")
}

func TestConsolePagesRunners(t *testing.T) {
	t.Parallel()
	b := start(t).ownerWindow(controlplane.Founding{Name: "acme"})
	owner := b.person()
	for n := range 101 {
		call(t, owner.CreateRunner, &v1.CreateRunnerRequest{Name: fmt.Sprintf("r%03d", n)})
	}
	b.open("/o/acme/runners").says("r099").lacks("r100").press("More").says("r100").lacks("r099")
	b.press("Revoke").says("r000") // and not that there are none
}
