package mcp

import (
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/devboxes/devboxes/internal/operation"
)

// objectSchema keeps to what every client and model takes: one type for each value, and no
// references or alternatives. Fields have the names that the comments use.
func objectSchema(message protoreflect.MessageDescriptor, hidden []protoreflect.Name) *jsonschema.Schema {
	schema := &jsonschema.Schema{
		Type: "object", Properties: map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}, // false
	}
	for _, field := range operation.Fields(message) {
		if slices.Contains(hidden, field.Name()) {
			continue
		}
		name := string(field.Name())
		schema.Properties[name], schema.PropertyOrder = fieldSchema(field), append(schema.PropertyOrder, name)
		if field.Required() {
			schema.Required = append(schema.Required, name)
		}
	}
	return schema
}

func fieldSchema(field operation.Field) *jsonschema.Schema {
	schema := valueSchema(field)
	if field.IsMap() {
		schema = &jsonschema.Schema{Type: "object", AdditionalProperties: schema}
	} else if field.IsList() {
		schema = &jsonschema.Schema{Type: "array", Items: schema}
	}
	// Limits are in words, since Codex drops such keywords as maxLength, and none counts bytes.
	words := []string{field.Limits()}
	if schema.Enum == nil {
		words = []string{field.Form(), field.Limits()}
	}
	schema.Description = inToolNames(field.Comment())
	if words = slices.DeleteFunc(words, func(text string) bool { return text == "" }); len(words) > 0 {
		schema.Description = strings.TrimSpace(schema.Description + " (" + strings.Join(words, "; ") + ")")
	}
	return schema
}

func valueSchema(field operation.Field) *jsonschema.Schema {
	if object := field.Object(); object != nil {
		return objectSchema(object, nil)
	}
	schema := &jsonschema.Schema{Type: "integer"}
	switch field.Element().Kind() {
	case protoreflect.BoolKind:
		schema.Type = "boolean"
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		schema.Type = "number"
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.EnumKind, protoreflect.MessageKind:
		schema.Type = "string"
	}
	for _, choice := range field.Choices() {
		schema.Enum = append(schema.Enum, choice)
	}
	return schema
}
