package main

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/devboxes/devboxes/internal/operation"
)

// curl returns a command that runs an operation.
func curl(op operation.Operation) string {
	body, ok := bodies[op.GetName()]
	if !ok {
		body = least(op.Method.Input())
	}
	command := fmt.Sprintf("curl \"$DEVBOXES_URL%s\" \\\n ", op.Path())
	if !op.GetOpen() {
		command += ` -H "Authorization: Bearer $DEVBOXES_TOKEN"`
	}
	if !op.Method.IsStreamingServer() {
		return fmt.Sprintf("%s -H \"Content-Type: application/json\" \\\n  -d '%s'", command, body)
	}
	var envelope strings.Builder
	for _, b := range binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))) {
		fmt.Fprintf(&envelope, `\%o`, b)
	}
	return fmt.Sprintf("printf '%s%%s' '%s' |\n  %s -H \"Content-Type: application/connect+json\" \\\n  --data-binary @- --no-buffer --output -", &envelope, body, command)
}

// least returns a message with just the fields that its rules insist on, each with the first of its
// samples that they accept.
func least(message protoreflect.MessageDescriptor) string {
	var members []string
	for _, field := range operation.Fields(message) {
		if accepts(field, "") && !leadsRequiredOneof(field) {
			continue
		}
		var tries []string
		for _, value := range samples(field) {
			if field.IsList() {
				value = "[" + value + "]"
			} else if field.IsMap() {
				value = `{"NAME": ` + value + "}"
			}
			tries = append(tries, fmt.Sprintf("%q: %s", field.JSONName(), value))
		}
		// If none will do, the test of the examples says so. That is no reason to stop generating.
		members = append(members, tries[max(0, slices.IndexFunc(tries, func(member string) bool { return accepts(field, member) }))])
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func leadsRequiredOneof(field operation.Field) bool {
	oneof := field.ContainingOneof()
	if oneof == nil || oneof.Fields().Get(0) != field.FieldDescriptor {
		return false
	}
	rules, _ := protovalidate.ResolveOneofRules(oneof) // nil if there are none
	return rules.GetRequired()
}

// accepts reports whether a field breaks no rule in an object of that one member, or of none.
func accepts(field operation.Field, member string) bool {
	message := dynamicpb.NewMessage(field.ContainingMessage())
	if operation.Decode([]byte("{"+member+"}"), message) != nil {
		return false
	}
	invalid, refused := errors.AsType[*protovalidate.ValidationError](protovalidate.Validate(message))
	return !refused || !slices.ContainsFunc(invalid.Violations, func(v *protovalidate.Violation) bool {
		path := v.Proto.GetField().GetElements()
		return len(path) > 0 && path[0].GetFieldName() == string(field.Name())
	})
}

// samples returns values in JSON that a field might take, the most telling first.
func samples(field operation.Field) []string {
	switch element := field.Element(); {
	case field.Object() != nil:
		return []string{least(field.Object())}
	case element.Enum() != nil:
		return quoted(field.Choices())
	case element.Message() != nil:
		return quoted([]string{"3600s", "30s", "86400s", "2030-01-31T09:00:00Z", "name"})
	case element.Kind() == protoreflect.BoolKind:
		return []string{"true"}
	case element.Kind() == protoreflect.BytesKind:
		return quoted([]string{"aGVsbG8="})
	case element.Kind() != protoreflect.StringKind:
		return []string{"1", "30", "1000"}
	}
	var likely []string
	if text, ok := texts[field.Name()]; ok {
		likely = append(likely, text)
	}
	return quoted(slices.Concat(likely, field.Rules().GetString().GetIn(),
		[]string{strings.ToUpper(string(field.Name())), "example", texts["url"], texts["email"], "3f2b8c1e-7a4d-4e9b-9c55-0d6e1a2b3c4d"}))
}

func quoted(texts []string) (values []string) {
	for _, text := range texts {
		value, _ := json.Marshal(text) // a string always encodes
		values = append(values, string(value))
	}
	return values
}
