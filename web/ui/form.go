package ui

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/a-h/templ"
)

// F describes a form. It posts to the page that shows it.
type F struct {
	// Do names the screen's action, and For the row that it is about, if any.
	Do, For string
	// Needs is the operation without which the form is absent.
	Needs string
	// Class replaces the usual column of fields.
	Class string
	Files bool
}

func (f F) id() string { return f.Do + "-" + url.PathEscape(f.For) }

// failure returns the Failure of the form that ctx is inside, or an empty one.
func failure(ctx context.Context) Failure {
	form, _ := ctx.Value(formKey{}).(F)
	if failed := pageOf(ctx).Failed; failed != nil && failed.Values.Get("form") == form.id() {
		return *failed
	}
	return Failure{}
}

// Field describes a control. Name it after the request's field, and a refusal finds it.
type Field struct {
	Name, Label string
	// Value gives way to what was typed, when the form comes back refused.
	Value             string
	Hint, Placeholder string
	// Type is an input's. Default: text.
	Type     string
	Required bool
	// Mono is for code and addresses. It also turns off correction.
	Mono bool
	// Bare leaves the label to screen readers.
	Bare  bool
	Attrs templ.Attributes
}

func (f Field) id(ctx context.Context) string {
	form, _ := ctx.Value(formKey{}).(F)
	return form.id() + "-" + f.Name
}

func (f Field) value(ctx context.Context) string {
	if typed := failure(ctx).Values; typed != nil {
		return typed.Get(f.Name)
	}
	return f.Value
}

func (f Field) checked(ctx context.Context, value string, stored bool) bool {
	if typed := failure(ctx).Values; typed != nil {
		return slices.Contains(typed[f.Name], value)
	}
	return stored
}

func (f Field) problem(ctx context.Context) string { return failure(ctx).Fields[f.Name] }

func (f Field) attributes(ctx context.Context) templ.OrderedAttributes {
	var all templ.OrderedAttributes
	add := func(when bool, name, value string) {
		if when {
			all = append(all, templ.KeyValue[string, any]{Key: name, Value: value})
		}
	}
	id, wrong := f.id(ctx), f.problem(ctx) != ""
	add(true, "id", id)
	add(true, "name", f.Name)
	add(f.Placeholder != "", "placeholder", f.Placeholder)
	add(f.Required, "required", "")
	add(f.Mono, "class", "mono")
	add(f.Mono, "spellcheck", "false")
	add(f.Mono, "autocapitalize", "off")
	add(f.Type == "password", "autocomplete", "new-password") // or a browser fills in its own
	add(wrong || f.Hint != "", "aria-describedby", id+"-about")
	add(wrong, "aria-invalid", "true")
	add(wrong, "autofocus", "")
	return append(all, f.Attrs.Items()...)
}

// Option is one choice of several.
type Option struct {
	// Label defaults to Value.
	Value, Label string
	// Hint and Checked are for Checks.
	Hint    string
	Checked bool
}

func (o Option) label() string { return cmp.Or(o.Label, o.Value) }

// B describes a button that sends its form.
type B struct {
	Label string
	// Do replaces the form's action, and Needs is then the operation without which it is absent.
	Do, Needs       string
	Primary, Danger bool
	// Confirm is a question to ask first.
	Confirm string
}
