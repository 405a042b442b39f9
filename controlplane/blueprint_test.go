package controlplane_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/blueprint"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestEachChangeToABlueprintIsANewVersion(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	first := p.commit(plainBlueprint)
	assertProto(t, first, p.commit("\ufeff"+strings.ReplaceAll(plainBlueprint, "\n", "\r\n")))

	var committing sync.WaitGroup
	for i := range 5 {
		committing.Go(func() {
			_, err := p.CommitBlueprint(t.Context(), &v1.CommitBlueprintRequest{Source: fmt.Sprintf("%s# %d\n", plainBlueprint, i)})
			assert.NoError(t, err)
		})
	}
	committing.Wait()
	assert.EqualValues(t, 6, call(t, p.GetBlueprint, &v1.GetBlueprintRequest{Name: "PLAIN"}).GetBlueprint().GetVersion())
	assertProto(t, first, call(t, p.GetBlueprint, &v1.GetBlueprintRequest{Name: "plain", Version: 1}).GetBlueprint())
	refused(t, connect.CodeNotFound, "no version 7", p.GetBlueprint, &v1.GetBlueprintRequest{Name: "plain", Version: 7})

	listed := call(t, p.ListBlueprints, &v1.ListBlueprintsRequest{}).GetBlueprints()
	assert.Subset(t, each(listed, func(b *v1.Blueprint) string {
		return fmt.Sprint(b.GetName(), b.GetVersion(), b.GetBuiltin(), b.GetSource())
	}),
		[]string{"plain6 false", "quick0 true"})
	assert.Len(t, listed, 1+len(blueprint.Builtins()))
}

func TestASessionIsPinnedToItsBlueprintVersion(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	n := p.runner("one")
	key := p.create("Work")
	p.commit(plainBlueprint + "# changed\n")
	n.claim().finish(succeeded)
	p.send(key, "More")
	assert.Equal(t, plainBlueprint, n.claim().GetBlueprint())
	assert.EqualValues(t, 2, p.session(p.create("Work")).GetBlueprintVersion())
}

func TestABuiltInBlueprintIsPinnedAcrossUpgradesAndCanBeReplaced(t *testing.T) {
	t.Parallel()
	r := start(t)
	p := r.owner("acme")
	p.provider("anthropic", 0)
	p.project(&v1.Project{Name: "api"})
	earlier := strings.Replace(plainBlueprint, "plain", blueprint.Default, 1)
	r.exec("INSERT INTO blueprints SELECT id, $1, 1, 'From an earlier release', $2, true FROM organizations", blueprint.Default, earlier)

	versions := []int32{p.session(p.create("Work")).GetBlueprintVersion(), p.session(p.create("Work")).GetBlueprintVersion()}
	assert.Equal(t, []int32{2, 2}, versions)
	assert.False(t, p.commit(earlier).GetBuiltin())
	p.create("Work")

	n := p.runner("one")
	shipped, _ := blueprint.Builtin(blueprint.Default)
	assert.Equal(t, []string{string(shipped), string(shipped), earlier}, []string{n.claim().GetBlueprint(), n.claim().GetBlueprint(), n.claim().GetBlueprint()})
}

func TestABrokenBlueprintIsRefusedByLine(t *testing.T) {
	t.Parallel()
	p := start(t).owner("acme")
	_, err := p.CommitBlueprint(t.Context(), &v1.CommitBlueprintRequest{Source: plainBlueprint + "    colour: red\n    flavour: mint\n"})
	refusal, ok := errors.AsType[*connect.Error](err)
	require.True(t, ok)
	assert.Equal(t, connect.CodeInvalidArgument, refusal.Code())
	assert.Regexp(t, `5.*colour.*\n.*6.*flavour`, refusal.Message())
	require.Len(t, refusal.Details(), 1)
	detail, err := refusal.Details()[0].Value()
	require.NoError(t, err)
	assert.Equal(t, []int32{5, 6}, each(detail.(*v1.BlueprintCheck).GetProblems(), (*v1.BlueprintProblem).GetLine))
	refused(t, connect.CodeNotFound, "no Blueprint", p.GetBlueprint, &v1.GetBlueprintRequest{Name: "plain"})
}
