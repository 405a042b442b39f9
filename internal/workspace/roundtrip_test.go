package workspace_test

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devboxes/devboxes/internal/workspace"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// awkward is text that YAML would like to read as something else.
var awkward = rapid.Custom(func(t *rapid.T) string {
	piece := rapid.SampledFrom([]string{
		"a", " ", "  ", "\t", "\n", "\n", "\n\n", "\r", "\r\n", "#", " #", ": ", "- ", "? ", "!", "!!", "&", "*", "|", ">", "%", "@", "`", "'", `"`, `\`,
		"{", "}", "[", "]", ",", "---", "...", "<<", "=", "~", "null", "true", "no", "0080", "1e3", "0x1f", ".inf", "2026-01-02", "1:30",
		"é", "🙂", "\u0085", "\u00a0", "\u2028", "\u202e", "\ufeff", "\ufffd", "\x1b[0m", "\x7f", strings.Repeat("word ", 30),
	})
	return strings.Join(rapid.SliceOfN(piece, 0, 6).Draw(t, "pieces"), "")
})

func word(pattern string) *rapid.Generator[string] {
	return rapid.OneOf(rapid.StringMatching(pattern), rapid.SampledFrom([]string{"null", "true", "y", "e1"}))
}

func unsetOr[T any](g *rapid.Generator[T]) *rapid.Generator[T] {
	var unset T
	return rapid.OneOf(rapid.Just(unset), g)
}

var (
	image     = word(`[a-z0-9]{1,4}(:[0-9][0-9.]{0,3})?`)
	variables = rapid.MapOfN(word(`[ABab_][ABab0_]{0,2}`), awkward, 0, 4)
	memory    = unsetOr(rapid.Custom(func(t *rapid.T) int64 {
		return rapid.Int64Range(32<<20, 1<<40).Draw(t, "bytes") &^ (1<<rapid.IntRange(0, 25).Draw(t, "round") - 1)
	}))
	pattern = awkward.Filter(func(text string) bool {
		return workspace.Tidy(&v1.Project{Workspace: &v1.Workspace{SetupInputs: []string{text}}}) == nil
	})
)

var service = rapid.Custom(func(t *rapid.T) *v1.Service {
	s := &v1.Service{
		Name: word(`[a-c0-9_]{1,4}`).Draw(t, "name"), Image: unsetOr(image).Draw(t, "image"), Command: awkward.Draw(t, "command"),
		Variables: variables.Draw(t, "variables"), ReadyCommand: awkward.Draw(t, "ready"), Port: rapid.Int32Range(0, 65535).Draw(t, "port"),
	}
	if s.GetImage() == "" {
		s.Command, s.Port = s.GetCommand()+"serve", max(s.GetPort(), 1)
		return s
	}
	if _, err := shellquote.Split(strings.TrimSpace(s.GetCommand())); err != nil {
		s.Command = ""
	}
	s.MemoryBytes = memory.Draw(t, "memory")
	return s
})

var services = rapid.SliceOfNDistinct(service, 0, 3, (*v1.Service).GetName).Filter(func(all []*v1.Service) bool {
	ports := map[int32]bool{}
	for _, s := range all {
		ports[s.GetPort()] = true
	}
	return len(ports) == len(all)
})

var sound = rapid.Custom(func(t *rapid.T) *v1.Workspace {
	return &v1.Workspace{
		Image: unsetOr(image).Draw(t, "image"), Packages: rapid.SliceOfN(word(`[a0][a0+.:=~@/-]{0,4}`), 0, 3).Draw(t, "packages"),
		SetupCommand: awkward.Draw(t, "setup"), SetupInputs: rapid.SliceOfN(pattern, 0, 3).Draw(t, "inputs"), TestCommand: awkward.Draw(t, "test"),
		Variables: variables.Draw(t, "variables"), Services: services.Draw(t, "services"),
		MemoryBytes: memory.Draw(t, "memory"), Cpus: unsetOr(rapid.Float64Range(0.1, 256)).Draw(t, "cpus"),
		Processes: unsetOr(rapid.Int32Range(64, 65536)).Draw(t, "processes"),
	}
})

var soundProject = rapid.Custom(func(t *rapid.T) *v1.Project {
	p := &v1.Project{Workspace: sound.Draw(t, "workspace")}
	p.Workspace.AllowedHosts = rapid.SliceOfN(rapid.StringMatching(`(\*\.)?[aB]\.example\.com(:[1-9][0-9]?)?`), 0, 3).Draw(t, "allow")
	p.Workspace.ReadableRepositories = rapid.SliceOfN(rapid.StringMatching(`git\.example\.com/a/[bC](\.git)?`), 0, 2).Draw(t, "read")
	for _, name := range rapid.SliceOfNDistinct(word(`[aB1_.][aB1.-]{1,3}`), 1, 3, strings.ToLower).Draw(t, "names") {
		p.Repositories = append(p.Repositories, &v1.Repository{Name: name, Workspace: unsetOr(sound).Draw(t, "own")})
	}
	return p
})

func TestEveryWorkspaceRoundTrips(t *testing.T) {
	t.Parallel()
	for seed := range 500 {
		p := soundProject.Example(seed)
		require.NoError(t, workspace.Tidy(p), "seed %d", seed)
		source := workspace.Format(p)
		read, err := workspace.Parse([]byte(source), p)
		require.NoError(t, err, "seed %d:\n%s", seed, source)
		require.Equal(t, source, workspace.Format(read), "seed %d", seed)
		assertProto(t, p, read)
	}
}
