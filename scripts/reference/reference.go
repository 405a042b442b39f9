package main

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/devboxes/devboxes/internal/operation"
	"github.com/devboxes/devboxes/proto/comments"
)

//go:embed reference.md
var referenceIntroduction string

func reference(operations []operation.Operation) string {
	p := newPage(referenceIntroduction)
	p.block("## Operations")
	p.index(operations)
	for _, op := range operations {
		p.operation(op)
	}
	p.block("## Types")
	types := typesOf(operations)
	for _, name := range slices.Sorted(maps.Keys(types)) {
		p.block("### Type " + string(name)) // or TrustList would have the anchor of trust.list
		p.block(comments.Of(types[name]))
		switch d := types[name].(type) {
		case protoreflect.MessageDescriptor:
			p.fields("Field", d, true)
		case protoreflect.EnumDescriptor:
			p.values(d)
		}
	}
	return p.String()
}

func (p *page) index(operations []operation.Operation) {
	links := map[string][]string{}
	for _, op := range operations {
		resource, _, _ := strings.Cut(op.GetName(), ".")
		links[resource] = append(links[resource], link("", op))
	}
	p.table("Resource", "Operations")
	for _, resource := range slices.Sorted(maps.Keys(links)) {
		p.row(resource, strings.Join(links[resource], " "))
	}
}

func (p *page) operation(op operation.Operation) {
	p.block("### " + op.GetName())
	p.block(comments.Of(op.Method))
	p.block(strings.Join(append([]string{"Who: **" + op.Who() + "**"}, op.Traits()...), " · "))
	p.block("```sh\n" + curl(op) + "\n```")
	p.fields("Request", op.Method.Input(), true)
	p.fields("Response", op.Method.Output(), false)
}

func (p *page) fields(heading string, message protoreflect.MessageDescriptor, limited bool) {
	fields := operation.Fields(message)
	if len(fields) == 0 {
		return
	}
	headings := []string{heading, "Type", "Meaning"}
	if limited && slices.ContainsFunc(fields, func(f operation.Field) bool { return f.Demands() != "" }) {
		headings = append(headings, "Limits")
	}
	p.table(headings...)
	for _, field := range fields {
		meaning := field.Comment()
		if oneof := field.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
			meaning = fmt.Sprintf("Excludes the other fields of `%s`. %s", oneof.Name(), meaning)
		}
		if field.Secret() {
			meaning += " **Secret.**"
		}
		kind := field.Type(func(name string) string { return fmt.Sprintf("[%s](#type-%s)", name, strings.ToLower(name)) })
		p.row([]string{code(field.JSONName()), kind, strings.TrimSpace(meaning), field.Demands()}[:len(headings)]...)
	}
}

func (p *page) values(enum protoreflect.EnumDescriptor) {
	p.table("Value", "Meaning")
	for i := 1; i < enum.Values().Len(); i++ {
		value := enum.Values().Get(i)
		p.row(code(string(value.Name())), comments.Of(value))
	}
}

// typesOf returns the messages and enums that the operations' fields refer to.
func typesOf(operations []operation.Operation) map[protoreflect.Name]protoreflect.Descriptor {
	types := map[protoreflect.Name]protoreflect.Descriptor{}
	for _, op := range operations {
		for _, message := range messagesOf(op) {
			for _, field := range operation.Fields(message) {
				if object := field.Object(); object != nil {
					types[object.Name()] = object
				} else if enum := field.Element().Enum(); enum != nil {
					types[enum.Name()] = enum
				}
			}
		}
	}
	return types
}
