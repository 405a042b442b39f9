package e2e_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/model/modeltest"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestOnlyResultsAndAnItemsOwnRepositoryComeBack(t *testing.T) {
	w := newWorld(t)
	api, web := w.repository("api", map[string]string{"a": "a"}), w.repository("web", map[string]string{"b": "b"})
	w.cli("project", "create", "api", "--repo", api.url, "--repo", web.url)
	key := w.start(`
steps:
  scribble: {command: {run: touch scribbled, read_only: true}, next: shards}
  shards: {command: {run: 'touch shard; test "$DEVBOXES_ITEM" != "b; exit 0"', for_each: [a, b; exit 0]}, next: {failed: each}}
  each: {command: {run: 'for r in api web; do touch ../$r/by-$DEVBOXES_ITEM; done', for_each: repositories}, next: publish}
  publish: {publish: {}}
`, "Work")
	w.succeeds(key)
	assert.Equal(t, []string{"scribble:passed", "shards:failed", "each:passed", "publish:published"}, w.path(key))
	branch := w.session(key).GetBranch()
	assert.Equal(t, "by-api", w.git(api.url, "diff", "--name-only", "main", branch))
	assert.Equal(t, "by-web", w.git(web.url, "diff", "--name-only", "main", branch))
}

func TestItemsWorkAtOnceAndAFinishedOneIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	w.project()
	var together sync.WaitGroup
	together.Add(3)
	scripted := w.model(func(c modeltest.Conversation) modeltest.Turn {
		switch step, item := c.Step(); {
		case step == "list":
			return finishWith(`{"summary": "Listed.", "results": {"parts": ["one", "two", "one", "three"]}}`)
		case step == "sum":
			return finish("Summed.")
		case c.Turn() == 0:
			together.Done()
			together.Wait()
			if item == "two" {
				return calls(modeltest.Call("ask", `{"question": "Which two?"}`))
			}
			fallthrough
		default:
			return finishWith(fmt.Sprintf(`{"summary": "Did it.", "results": {"size": "size of %s"}}`, item))
		}
	})
	key := w.start(`
actions: {ask: allow}
steps:
  list: {agent: {results: {parts: {list: The parts}}}, next: each}
  each: {agent: {for_each: list.parts, results: {size: Its size}}, next: sum}
  sum: {agent: {}}
`, "Work")
	w.pauses(key)
	require.Len(t, scripted.Requests(), 1+3)

	w.cli("send", key, "The second", "--wait")
	requests := scripted.Requests()
	require.Len(t, requests, 1+3+1+1)
	assert.Regexp(t, `(?s)size of one.*size of two.*size of three`, requests[5].Task())
	assert.EqualValues(t, 6, w.session(key).GetUsage().GetTurns())
}

func TestItemsShareOneBudget(t *testing.T) {
	w := newWorld(t)
	w.project("--max-turns", "10")
	scripted := w.model(func(c modeltest.Conversation) modeltest.Turn { return shell(fmt.Sprint("echo ", c.Turn())) })
	key := w.start("steps: {each: {review: {for_each: [a, b, c]}}}", "Review")
	assert.Contains(t, w.fails(key), "its limit on turns (10)")
	assert.LessOrEqual(t, len(scripted.Requests()), 10+2, "only calls that were in flight together go past it")
}

func TestOnlyTheChosenRepositoriesAreSetUp(t *testing.T) {
	w := newWorld(t)
	args := []string{"project", "create", "api"}
	for _, name := range []string{"api", "web", "docs"} {
		args = append(args, "--repo", w.repository(name, map[string]string{"README.md": name}).url)
	}
	w.cli(args...)
	w.workspace("setup: echo set up $(basename $PWD)\nrepositories: {docs: {setup: 'false'}}")
	scripted := w.model(func(c modeltest.Conversation) modeltest.Turn {
		pick := "API"
		if strings.Contains(c.Task(), "Now the web") {
			pick = "web"
		}
		none := finishWith(`{"summary": "None.", "results": {"wanted": []}}`) // which is sent back
		return modeltest.Sequence(shell("cat */README.md"), none, finishWith(`{"summary": "Chosen.", "results": {"wanted": ["`+pick+`"]}}`))(c)
	})
	key := w.start(`
repositories: choose.wanted
steps:
  choose: {agent: {read_only: true, results: {wanted: {repositories: What to change}}}, next: work}
  work: {command: {run: 'touch changed; echo sees $(ls ..)'}}
`, "Work")
	w.succeeds(key)
	assert.Contains(t, scripted.Requests()[1].LastResults()[0].Text, "apidocsweb")
	assert.Equal(t, "set up api\nsees api\n", w.output(key))

	w.cli("send", key, "Now the web", "--wait")
	assert.Contains(t, w.output(key), "sees api web\n", "one that holds work stays")
}

func TestAStepKeepsToItsFolder(t *testing.T) {
	w := newWorld(t)
	origin := w.project()
	scripted := w.model(func(c modeltest.Conversation) modeltest.Turn {
		const stray = "mkdir -p .agents/knowledge; echo note >.agents/knowledge/stack.md; echo stray >README.md"
		if strings.Contains(c.Task(), "Stubborn") {
			return modeltest.Sequence(shell(stray), finish("Noted."))(c)
		}
		return modeltest.Sequence(shell(stray), finish("Noted."), shell("git checkout README.md"), finish("Noted."))(c)
	})
	const blueprint = `
steps:
  work: {command: {run: touch code}, next: note}
  note: {agent: {only: .agents/knowledge}, next: {done: publish, failed: publish}}
  publish: {publish: {}}
`
	key := w.start(blueprint, "Work")
	w.succeeds(key)
	assert.Contains(t, scripted.Requests()[2].LastResults()[0].Text, "README.md")
	assert.Equal(t, []string{"Work", "Update what agents know of this repository"}, origin.subjects(w.session(key).GetBranch()))

	key = w.start(blueprint, "Stubborn")
	w.succeeds(key)
	assert.Equal(t, "code", w.git(origin.url, "diff", "--name-only", "main", w.session(key).GetBranch()))
}

func TestItemsGoOnAfterTheirRunnerStops(t *testing.T) {
	w := newWorldWithoutRunner(t, 0)
	first := w.runner("one")
	api, web := w.repository("api", map[string]string{"a": "a"}), w.repository("web", map[string]string{"b": "b"})
	w.cli("project", "create", "api", "--repo", api.url, "--repo", web.url)
	work := modeltest.Sequence(shell("echo once >>log"), finish("Logged."))
	slow, held := w.holdAt(1, work)
	defer held.release()
	w.model(func(c modeltest.Conversation) modeltest.Turn {
		if _, item := c.Step(); item == "web" {
			return slow(c)
		}
		return work(c)
	})
	key := w.start("steps:\n  each: {agent: {for_each: repositories}, next: publish}\n  publish: {publish: {}}", "Log")
	receive(w, held.reached)
	w.await(key, func(e *v1.Event) bool { return e.GetStepFinished() != nil && e.GetItem() == "api" })
	require.NoError(t, first.Stop())

	held.release()
	w.runner("two")
	w.succeeds(key)
	assert.Equal(t, "once", api.file(w.session(key).GetBranch(), "log"))
	assert.Equal(t, "once", web.file(w.session(key).GetBranch(), "log"))
}
