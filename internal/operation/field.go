package operation

import (
	"fmt"
	"slices"
	"strings"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/devboxes/devboxes/proto/comments"
)

// Field is a field of a request or a response, as JSON carries it.
type Field struct{ protoreflect.FieldDescriptor }

// Fields returns a message's fields, in the order of their declaration.
func Fields(message protoreflect.MessageDescriptor) []Field {
	fields := make([]Field, message.Fields().Len())
	for i := range fields {
		fields[i] = Field{message.Fields().Get(i)}
	}
	return fields
}

// FieldNamed finds a field by either of its names, pageSize or page_size. Its error lists the others.
func FieldNamed(message protoreflect.MessageDescriptor, name string) (Field, error) {
	var names []string
	for _, field := range Fields(message) {
		if name == field.JSONName() || name == string(field.Name()) {
			return field, nil
		}
		names = append(names, field.JSONName())
	}
	if names == nil {
		return Field{}, fmt.Errorf("there is no field %.40q: this takes none", name)
	}
	return Field{}, fmt.Errorf("there is no field %.40q: give any of %s", name, strings.Join(names, ", "))
}

// Comment is what the schema says of the field.
func (f Field) Comment() string { return comments.Of(f.FieldDescriptor) }

// Rules returns what the Guard checks of the field, or nil.
func (f Field) Rules() *validate.FieldRules {
	return proto.GetExtension(f.Options(), validate.E_Field).(*validate.FieldRules)
}

// Required reports whether a request must have the field.
func (f Field) Required() bool {
	return f.Rules().GetRequired() || f.Rules().GetRepeated().GetMinItems() > 0
}

// Secret reports whether the field holds a key, a token or the like.
func (f Field) Secret() bool { return f.Options().(*descriptorpb.FieldOptions).GetDebugRedact() }

// Element returns the field that describes one value: a map's value, and otherwise the field itself.
func (f Field) Element() Field {
	if f.IsMap() {
		return Field{f.MapValue()}
	}
	return f
}

// Object returns the message that each value is a JSON object of, or nil.
func (f Field) Object() protoreflect.MessageDescriptor {
	if message := f.Element().Message(); message != nil && message.ParentFile().Package() != "google.protobuf" {
		return message
	}
	return nil
}

// Choices returns the names that an enum takes, less the one that means unset.
func (f Field) Choices() (names []string) {
	if enum := f.Element().Enum(); enum != nil {
		for i := 1; i < enum.Values().Len(); i++ {
			names = append(names, string(enum.Values().Get(i).Name()))
		}
	}
	return names
}

// Type names the field's type, such as "list of Run". It passes the API's own types through link.
func (f Field) Type(link func(name string) string) string {
	var name string
	switch element := f.Element(); {
	case f.Object() != nil:
		name = link(string(f.Object().Name()))
	case element.Enum() != nil:
		name = link(string(element.Enum().Name()))
	case element.Message() != nil:
		name = string(element.Message().Name())
	default:
		name = element.Kind().String()
	}
	switch {
	case f.IsMap():
		return "map of " + name
	case f.IsList():
		return "list of " + name
	}
	return name
}

// Form says how to write one value of a type whose name does not show it, and is otherwise "".
func (f Field) Form() string {
	switch element := f.Element(); {
	case element.Kind() == protoreflect.BytesKind:
		return "base64"
	case element.Enum() != nil:
		return "one of " + strings.Join(f.Choices(), ", ")
	case element.Message() != nil:
		return map[protoreflect.FullName]string{
			"google.protobuf.Duration":  `seconds, as in "30s"`,
			"google.protobuf.Timestamp": `RFC 3339, as in "2030-01-31T09:00:00Z"`,
			"google.protobuf.FieldMask": `fields' names, as in "model,fastModel"`,
		}[element.Message().FullName()]
	}
	return ""
}

// Nested returns the messages that are inside a message at any depth, each once.
func Nested(message protoreflect.MessageDescriptor) []protoreflect.MessageDescriptor {
	found := []protoreflect.MessageDescriptor{message}
	for i := 0; i < len(found); i++ {
		for _, field := range Fields(found[i]) {
			if object := field.Object(); object != nil && !slices.Contains(found, object) {
				found = append(found, object)
			}
		}
	}
	return found[1:]
}
