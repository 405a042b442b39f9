package repo_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKnowledgeIsTheBaseBranchs(t *testing.T) {
	t.Parallel()
	p := newProject(t, `for f in .agents/knowledge/db/locks.md .agents/skills/ship/SKILL.md .agents/skills/ship/run.sh \
		.claude/skills/a/b/skill.md .github/skills/test/SKILL.md skills/x/SKILL.md vendor/.claude/skills/x/SKILL.md .agents/knowledge.md
		do mkdir -p $(dirname $f); echo x >$f; done`)
	r := start(t, p.remote, nil)
	r.agent("echo x >.agents/knowledge/new.md")
	r.publish("Note")
	assert.Equal(t,
		[]string{".agents/knowledge/db/locks.md", ".agents/skills/ship/SKILL.md", ".claude/skills/a/b/skill.md", ".github/skills/test/SKILL.md"},
		open(t, newStore(t, t.TempDir()), p.remote, new(r.State())).Knowledge())
}

func TestManyNotesLeaveRoomForSkills(t *testing.T) {
	t.Parallel()
	p := newProject(t, "mkdir -p .agents/knowledge .claude/skills/x; touch .claude/skills/x/SKILL.md $(seq -f .agents/knowledge/%g.md 300)")
	paths := open(t, newStore(t, t.TempDir()), p.remote, nil).Knowledge()
	require.Len(t, paths, 201)
	assert.Equal(t, ".claude/skills/x/SKILL.md", paths[200])
}
