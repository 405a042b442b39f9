package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/cli/screen"
	"github.com/devboxes/devboxes/internal/operation"
	"github.com/devboxes/devboxes/proto/comments"
)

func findOperation(name string) (operation.Operation, error) {
	if op, ok := operation.Named(name); ok {
		return op, nil
	}
	// Operations are suggested as commands are, and for an RPC's name or a verb alone.
	known := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, op := range operation.All() {
		_, verb, _ := strings.Cut(op.GetName(), ".")
		known.AddCommand(&cobra.Command{Use: op.GetName(), SuggestFor: []string{string(op.Method.Name()), verb}, Run: func(*cobra.Command, []string) {}})
	}
	resource, _, _ := strings.Cut(name, ".")
	for _, typed := range []string{name, strings.TrimSuffix(resource, "s") + "."} {
		if alike := known.SuggestionsFor(typed); len(alike) > 0 {
			return operation.Operation{}, misuse("unknown operation %q; did you mean %s?", name, strings.Join(alike, " or "))
		}
	}
	return operation.Operation{}, misuse("unknown operation %q; `devboxes api` lists them", name)
}

type describedOperation struct {
	Name        string           `json:"name"`
	Path        string           `json:"path"`
	Who         string           `json:"who"`
	Traits      []string         `json:"traits,omitempty"`
	Description string           `json:"description"`
	Request     []describedField `json:"request,omitempty"`
	Response    []describedField `json:"response,omitempty"`
	// Types are those inside the request.
	Types map[protoreflect.Name][]describedField `json:"types,omitempty"`
}

type describedField struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Form        string `json:"form,omitempty"`
	Limits      string `json:"limits,omitempty"`
	Description string `json:"description,omitempty"`
}

func outline(op operation.Operation) describedOperation {
	return describedOperation{Name: op.GetName(), Path: op.Path(), Who: op.Who(), Traits: op.Traits(), Description: comments.Of(op.Method)}
}

func describeFields(message protoreflect.MessageDescriptor) (fields []describedField) {
	for _, field := range operation.Fields(message) {
		fields = append(fields, describedField{field.JSONName(), field.Type(strings.Clone), field.Form(), field.Demands(), field.Comment()})
	}
	return fields
}

func (a *app) listOperations() error {
	var list []describedOperation
	table := screen.NewTable("OPERATION", "WHO", "DOES")
	for _, op := range operation.All() {
		list = append(list, outline(op))
		table.Add(op.GetName(), op.Who(), op.Summary())
	}
	if a.json {
		return a.printJSON(map[string][]describedOperation{"operations": list})
	}
	a.out.Table(table)
	return nil
}

func (a *app) describeOperation(op operation.Operation) error {
	d, nested := outline(op), operation.Nested(op.Method.Input())
	d.Request, d.Response, d.Types = describeFields(op.Method.Input()), describeFields(op.Method.Output()), map[protoreflect.Name][]describedField{}
	for _, message := range nested {
		d.Types[message.Name()] = describeFields(message)
	}
	if a.json {
		return a.printJSON(d)
	}
	a.out.Printf("%s  %s\n%s\n", screen.Strong.Of(d.Name), screen.Faint.Of(human.Join(append([]string{d.Who}, d.Traits...)...)), d.Description)
	a.showFields("Request", d.Request)
	for _, message := range nested {
		a.showFields(string(message.Name()), d.Types[message.Name()])
	}
	a.showFields("Response", d.Response)
	return nil
}

func (a *app) showFields(heading string, fields []describedField) {
	if len(fields) > 0 {
		a.out.Printf("\n%s\n", screen.Strong.Of(heading))
	}
	for _, field := range fields {
		a.out.Printf("  %s  %s\n", screen.Accent.Of(field.Name), screen.Faint.Of(human.Join(field.Type, field.Form, field.Limits)))
		if field.Description != "" {
			a.out.Printf("      %s\n", field.Description)
		}
	}
}

// completeCall offers operations and then their fields, and needs no control plane.
func completeCall(_ *cobra.Command, args []string, typed string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
	offer := func(text, description string) {
		if strings.HasPrefix(text, typed) {
			offers = append(offers, cobra.CompletionWithDesc(text, description))
		}
	}
	if len(args) == 0 {
		for _, op := range operation.All() {
			offer(op.GetName(), op.Summary())
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
	var walk func(prefix string, message protoreflect.MessageDescriptor)
	walk = func(prefix string, message protoreflect.MessageDescriptor) {
		for _, field := range operation.Fields(message) {
			inside := prefix + field.JSONName() + "."
			switch {
			case field.IsList() || field.Object() == nil && !field.IsMap():
				offer(prefix+field.JSONName()+"=", field.Comment())
			case !field.IsMap() && strings.HasPrefix(typed, inside):
				walk(inside, field.Object())
			default:
				offer(inside, field.Comment())
			}
		}
	}
	if op, ok := operation.Named(args[0]); ok {
		walk("", op.Method.Input())
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
