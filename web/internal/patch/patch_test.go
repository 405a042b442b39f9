package patch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/web/internal/patch"
)

func read(page int, diff string) *patch.Reader {
	reader := &patch.Reader{Page: page}
	reader.Read("", []byte(diff))
	reader.Colour()
	return reader
}

func TestFilesAndLinesAreNamedAsGitMeansThem(t *testing.T) {
	reader := read(1, `diff --git a/my b/file.go b/my b/file.go
index 1..2 100644
--- a/my b/file.go
+++ b/my b/file.go
@@ -7,3 +9,3 @@ func main() {
 /* a comment
--- a/not a header
+++ b/nor this */ return "`+"\x1b[2K\u202e"+`"
\ No newline at end of file
diff --git "a/caf\303\251 \"x\"" "b/caf\303\251 \"x\""
new file mode 100644
GIT binary patch
literal 3
KcmZQzWC8#H2LJ>B

diff --git a/old b/a/much/longer/name
rename from old
rename to a/much/longer/name
`)
	var rows []string
	for _, file := range reader.Files {
		rows = append(rows, fmt.Sprintf("%s +%d -%d", file.Path, file.Added, file.Removed))
		for _, row := range file.Rows {
			rows = append(rows, fmt.Sprintf("  %d %d %s", row.Old, row.New, row.Text))
		}
	}
	assert.Equal(t, []string{
		"my b/file.go +1 -1",
		"  0 0 @@ -7,3 +9,3 @@ func main() {", "  7 9 /* a comment", "  8 0 -- a/not a header", `  0 10 ++ b/nor this */ return "␛[2K<U+202E>"`,
		`  0 0 \ No newline at end of file`,
		`café "x" +0 -0`, "  0 0 new file mode 100644", "  0 0 GIT binary patch",
		"a/much/longer/name +0 -0", "  0 0 rename from old",
	}, rows)
	assert.Equal(t, []patch.Span{{Class: "c", Text: "++ b/nor this */"}, {Text: " "}, {Class: "k", Text: "return"}}, reader.Files[0].Rows[3].Code()[:3], "the comment began a line before")
}

func TestPagesHoldEveryByteOnce(t *testing.T) {
	added := []string{strings.Repeat("é", 300_000), ""}
	for i := range 4000 {
		added = append(added, fmt.Sprint("line ", i))
	}
	diff := "diff --git a/big.txt b/big.txt\n@@ -0,0 +1,4002 @@\n+" + strings.Join(added, "\n+") + "\n"
	var shown []string
	pages := read(1, diff).Pages()
	for page := 1; page <= pages; page++ {
		size := 0
		for _, row := range read(page, diff).Files[0].Rows {
			if size += len(row.Text); row.New > 0 {
				shown = append(shown, row.Text)
			} else if row.Kind == patch.Added {
				shown[len(shown)-1] += row.Text
			}
		}
		require.Less(t, size, 210<<10)
	}
	assert.Greater(t, pages, 4)
	assert.Equal(t, added, shown)
}
