package workspace

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/internal/yamlfile"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// owner is whose Workspace it is.
type owner bool

const (
	ofProject    owner = true
	ofRepository owner = false
)

// flaw is a value that breaks a rule.
type flaw struct {
	// path finds the value in its Workspace as protovalidate would: services[0].variables["A"].
	path    string
	message string
	// unnamed means that the message needs the value's name before it.
	unnamed bool
}

func (f flaw) String() string {
	if f.unnamed {
		return f.path + " " + f.message
	}
	return f.message
}

func index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }
func entry(path, key string) string   { return fmt.Sprintf("%s[%q]", path, key) }

// checker tidies one Workspace in place.
type checker struct {
	flaws         []flaw
	variableBytes int
}

// tidy returns a Workspace's flaws. If it has none, it is left in its one spelling.
func tidy(w *v1.Workspace, whose owner) []flaw {
	if w == nil {
		return nil
	}
	c := &checker{}
	c.value("image", &w.Image, tidyImage)
	c.list("packages", w.GetPackages(), tidyPackage)
	c.command("setup_command", &w.SetupCommand)
	c.list("setup_inputs", w.GetSetupInputs(), tidyPattern)
	c.command("test_command", &w.TestCommand)
	c.variables("variables", w.GetVariables(), variableName)
	c.services(w.GetServices())
	c.reach("allowed_hosts", w.GetAllowedHosts(), whose, tidyHost)
	c.reach("readable_repositories", w.GetReadableRepositories(), whose, tidyReadable)
	c.limits(w)
	if len(c.flaws) > 0 {
		return c.flaws
	}
	w.Packages, w.SetupInputs = distinct(w.GetPackages()), distinct(w.GetSetupInputs())
	slices.Sort(w.GetAllowedHosts())
	slices.Sort(w.GetReadableRepositories())
	w.AllowedHosts, w.ReadableRepositories = distinct(w.GetAllowedHosts()), distinct(w.GetReadableRepositories())
	return nil
}

func (c *checker) fail(path, format string, args ...any) {
	c.flaws = append(c.flaws, flaw{path: path, message: fmt.Sprintf(format, args...)})
}

func (c *checker) value(path string, text *string, rule rule) {
	if tidied, err := rule(*text); err != nil {
		c.fail(path, "%v", err)
	} else {
		*text = tidied
	}
}

func (c *checker) list(path string, items []string, rule rule) {
	for i := range items {
		c.value(index(path, i), &items[i], rule)
	}
}

func (c *checker) reach(path string, items []string, whose owner, rule rule) {
	if whose == ofRepository && len(items) > 0 {
		c.fail(path, "what sandboxes may reach is for the Project to say, not one repository; set it on the Project")
		return
	}
	c.list(path, items, rule)
}

func (c *checker) command(path string, text *string) {
	*text = tidyCommand(*text)
	c.text(path, *text)
}

func (c *checker) text(path, text string) {
	if !isText(text) {
		c.flaws = append(c.flaws, flaw{path, "must be UTF-8 text with no NUL character", true})
	}
}

func (c *checker) variables(path string, variables map[string]string, names *regexp.Regexp) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		at := entry(path, name)
		if err := checkVariableName(name, names); err != nil {
			c.fail(at, "%v", err)
		}
		c.text(at, variables[name])
		before := c.variableBytes
		if c.variableBytes += len(name) + len(variables[name]); before < maxVariableBytes && c.variableBytes >= maxVariableBytes {
			c.fail(at, "with %s, the Workspace's variables reach %d KiB; keep large values in files", yamlfile.Quote(name), maxVariableBytes>>10)
		}
	}
}

// limits applies the lengths and ranges that the messages declare.
func (c *checker) limits(w *v1.Workspace) {
	err := protovalidate.Validate(w)
	invalid, ok := errors.AsType[*protovalidate.ValidationError](err)
	if !ok {
		if err != nil {
			c.fail("", "%v", err)
		}
		return
	}
	for _, v := range invalid.Violations {
		c.flaws = append(c.flaws, flaw{protovalidate.FieldPathString(v.Proto.GetField()), v.Proto.GetMessage(), true})
	}
}

// distinct drops the items that are empty or repeated.
func distinct(items []string) []string {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(items, func(item string) bool {
		again := seen[item]
		seen[item] = true
		return again
	})
}

func unlessEmpty(w *v1.Workspace) *v1.Workspace {
	if proto.Size(w) == 0 {
		return nil
	}
	return w
}
