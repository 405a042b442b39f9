package operation

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// maxDepth is far deeper than any request's messages nest.
const maxDepth = 32

// Decode replaces a message with its protobuf JSON. Where protobuf's own errors give a position,
// its errors name the field and what it takes. They repeat no value, which may be a secret.
func Decode(data []byte, into proto.Message) error {
	if unmarshal(data, into) == nil {
		return nil
	}
	return blame(into.ProtoReflect().Descriptor(), data)
}

func unmarshal(data []byte, into proto.Message) error {
	return protojson.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(data, into)
}

// blame tries each field of a refused object by itself.
func blame(message protoreflect.MessageDescriptor, data []byte) error {
	var object map[string]json.RawMessage
	err := json.Unmarshal(data, &object)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("this is not JSON: it goes wrong at byte %d", syntax.Offset)
	} else if object == nil {
		return errors.New("give a JSON object")
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		field, err := FieldNamed(message, name)
		if err != nil {
			return err
		}
		if unmarshal(fmt.Appendf(nil, "{%q:%s}", name, object[name]), dynamicpb.NewMessage(message)) != nil {
			return field.blame(name, object[name])
		}
	}
	return errors.New("a field is given twice, or with another that it excludes")
}

func (f Field) blame(name string, value json.RawMessage) error {
	values := []json.RawMessage{value}
	if object := f.Object(); object != nil && !f.IsMap() && (!f.IsList() || json.Unmarshal(value, &values) == nil) {
		for _, value := range values {
			if unmarshal(value, dynamicpb.NewMessage(object)) != nil {
				return fmt.Errorf("%s: %w", name, blame(object, value))
			}
		}
	}
	takes := f.Type(strings.Clone)
	if form := f.Form(); form != "" {
		takes += ": " + form
	}
	return fmt.Errorf("%s takes the type %s", name, takes)
}
