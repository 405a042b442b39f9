package repo_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
)

// largeProject has files of about 1 KB, a hundred to a folder.
func largeProject(b *testing.B, files int) *project {
	b.Helper()
	p := newProject(b, "")
	var stream strings.Builder
	stream.WriteString("commit refs/heads/main\ncommitter Reviewer <reviewer@example.com> 0 +0000\ndata 5\nFiles\nfrom refs/heads/main^0\n")
	for i := range files {
		text := strings.Repeat(fmt.Sprintf("A line of file %d.\n", i), 50)
		fmt.Fprintf(&stream, "M 644 inline src/%d/%d.txt\ndata %d\n%s\n", i/100, i, len(text), text)
	}
	require.NoError(b, os.WriteFile(filepath.Join(p.clone, "stream"), []byte(stream.String()), 0o600))
	shell(b, p.bare, "git fast-import --quiet <../clone/stream")
	return p
}

// BenchmarkCheckout times 1,000 files from a warm mirror into a sandbox that is already running.
func BenchmarkCheckout(b *testing.B) {
	p, store := largeProject(b, 1000), newStore(b, b.TempDir())
	warm := open(b, store, p.remote, nil)
	into := func(b *testing.B, reopen bool) {
		for b.Loop() {
			b.StopTimer()
			r, box := warm, testenv.Sandbox(b)
			b.StartTimer()
			if reopen {
				r = open(b, store, p.remote, nil)
			}
			require.NoError(b, r.Checkout(b.Context(), box, true))
		}
	}
	b.Run("Open and Checkout", func(b *testing.B) { into(b, true) })
	b.Run("Checkout", func(b *testing.B) { into(b, false) })
	b.Run("git clone", func(b *testing.B) {
		for b.Loop() {
			shell(b, b.TempDir(), "exec git clone -q "+p.bare)
		}
	})
}

// BenchmarkCheckoutLFS times 200 small LFS files, which is where a filter in shell costs the most.
func BenchmarkCheckoutLFS(b *testing.B) {
	var setup strings.Builder
	for i := range 200 {
		setup.WriteString(lfsFile(fmt.Sprint(i, ".bin"), fmt.Sprint("Picture ", i)))
	}
	p := lfsProject(b, setup.String())
	r := open(b, newStore(b, b.TempDir()), p.remote, nil)
	b.Run("Checkout", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			box := testenv.Sandbox(b)
			b.StartTimer()
			require.NoError(b, r.Checkout(b.Context(), box, true))
		}
	})
	b.Run("git clone with git-lfs", func(b *testing.B) {
		needGitLFS(b)
		for b.Loop() {
			shell(b, b.TempDir(), "git clone -q -c filter.lfs.process='git-lfs filter-process' file://"+p.bare+" .; grep -q pixels logo.bin")
		}
	})
}

// BenchmarkCapture times a checkpoint of one edited and one new file among 50,000.
func BenchmarkCapture(b *testing.B) {
	r := start(b, largeProject(b, 50_000).remote, nil)
	// Git reads again any file from the second in which it wrote its index.
	r.agent("find . -name .git -prune -o -type f -exec touch -t 202001010000 {} +; git status")
	edits := 0
	measure := func(name string, edit bool, checkpoint func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if edits++; edit {
					b.StopTimer()
					r.agent(fmt.Sprintf("echo %d | tee -a a.txt >new.txt", edits))
					b.StartTimer()
				}
				checkpoint()
			}
		})
	}
	measure("Capture with no change", false, func() { r.capture() })
	measure("Capture", true, func() { r.capture() })
	measure("git add, commit and bundle", true, func() {
		r.agent("git add -A; git commit -qm Change; git bundle create -q /tmp/work.bundle HEAD~..HEAD")
	})
}
