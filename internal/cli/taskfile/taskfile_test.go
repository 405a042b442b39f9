package taskfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/internal/cli/taskfile"
)

func TestEverySpellingGivesTheSameTasks(t *testing.T) {
	t.Parallel()
	want := []taskfile.Row{{Task: "Fix a, b; and \"c\"\n\nToday", Project: "api", DedupeKey: "41"}, {Task: "Café"}}
	const cell = "\"Fix a, b; and \"\"c\"\"\n\nToday\""
	for name, text := range map[string]string{
		"commas":        "task,project,dedupe key\n" + cell + ",api,41\nCafé,,\n",
		"semicolons":    "Task;PROJECT;Dedupe_Key\n" + cell + ";api;41\nCafé;;",
		"tabs":          "project\ttask\tdedupe-key\napi\t" + cell + "\t41\n\tCafé\t\n",
		"a sep line":    "sep=|\ntask|project|dedupe\n" + cell + "|api|41\nCafé\n",
		"blank rows":    "\n;;;;\n\"task\";\"project\";\"dedupeKey\";;\n;;;;\n" + cell + ";api;41;;\n \nCafé;;;;\n;;;;\n\x1a",
		"spacing":       " Task , Project\u00a0, Dedupe Key\n " + cell + ", api , 41\nCafé ,\n",
		"a left column": ",task,# Owner,project,dedupe key\n," + cell + ",me,api,41\n,Café,you\n",
		"JSON lines":    "\n" + `{"Task": "Fix a, b; and \"c\"\n\nToday", "project": "api", "dedupe_key": 41}` + "\n\n" + `{"task": "Café", "base": null, "#tags": []}`,
	} {
		for _, ending := range []string{"\n", "\r\n", "\r"} {
			file := taskfile.Parse(strings.ReplaceAll(text, "\n", ending))
			for i := range file.Rows {
				file.Rows[i].Line = 0
			}
			assert.Equal(t, taskfile.File{Rows: want}, file, "%s, %q", name, ending)
		}
	}
	assert.Equal(t, []taskfile.Row{{Line: 2, Task: "a, b"}, {Line: 3, Task: "c; d"}}, taskfile.Parse("Task\na, b\n\"c; d\"\n").Rows, "one column")
	assert.Equal(t, "\x1b[1ma", taskfile.Parse("task\n\x1b[1ma").Rows[0].Task, "a colour code stays whole, for the title to drop")
}

func TestEachMistakeNamesItsLine(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                                   "^1 there are no tasks",
		"task,title\n,\n":                    "^1 there are no tasks",
		"\nSprint 12\ntask,title\nWork,\n":   "^2 the first row must name",
		"task,projet,ID\nWork,api\n":         `^1 no column is named "projet" or "ID"`,
		"task,Task\nWork,More\n":             `^1 "Task" is given twice`,
		"task,title\nWork,\nTask,Title\n":    "^3 this row names the columns again",
		"task,title\n\"Work,\nMore,\n":       "^2 a double quote",
		"sep=;\ntask;title\n\"a\nb\";\n;c\n": "^5 the task is blank",
		"task,title\na \"b\",\nc,d,e\n,f\n":  `^2 a double quote.*\n3 "e" is in a column that has no name.*\n4 the task is blank`,
		"[\n  {\"task\": \"Work\"}\n]\n":     `^1 .*jq -c.*\n$`,
		`[{"task": "Work"}]`:                 "^1 each line must be one whole JSON object",
		`{"task": "a", "task": "b"}` + "\n" + `{"task": ["a"]}` + "\n" + `{"task": "a"} {"task": "b"}`: `^1 .*twice.*\n2 .*must be a string\n3 .*one whole`,
		"task\n" + strings.Repeat("Work\n", 600):                                                       `^502 a file can have at most 500.*\n$`,
	} {
		var got strings.Builder
		for _, problem := range taskfile.Parse(text).Problems {
			fmt.Fprintln(&got, problem.Line, problem.Message)
		}
		assert.Regexp(t, want, got.String(), "%.80q", text)
	}
}
