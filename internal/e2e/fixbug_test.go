package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/internal/model/modeltest"
)

func TestFixBugCarriesItsReproductionThroughToTheGate(t *testing.T) {
	w := newWorld(t)
	w.project("--test", "sh regression.sh")
	w.model(func(c modeltest.Conversation) modeltest.Turn {
		switch step, _ := c.Step(); {
		case step == "reproduce":
			return modeltest.Sequence(shell("echo 'echo checked; test -e mended' >regression.sh"), finishWith(
				`{"outcome": "reproduced", "summary": "Shown.", "results": {"cause": "a missing marker", "test": "sh regression.sh"}}`))(c)
		case step == "review":
			return finishWith(`{"findings": []}`)
		case strings.Contains(c.Task(), "a missing marker"):
			return modeltest.Sequence(shell("touch mended"), finish("Mended."))(c)
		}
		return finish("Nobody told me the cause.")
	})

	key := w.cli("create", "It is broken", "--blueprint", "fix-bug", "--wait")

	assert.Equal(t, []string{"reproduce:reproduced", "fix:done", "test:passed", "publish:published", "review:approved"}, w.path(key))
	assert.Contains(t, w.output(key), "checked")
}
