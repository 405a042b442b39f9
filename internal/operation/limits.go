package operation

import (
	"cmp"
	"fmt"
	"strings"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
)

// wordings has the rules that tell a reader something, in the order that they are told.
var wordings = []struct {
	rule   protoreflect.Name
	format string
}{
	{"const", "always %s"},
	{"in", "one of %s"},
	{"not_in", "not %s"},
	{"gt", "above %s"},
	{"gte", "at least %s"},
	{"lt", "below %s"},
	{"lte", "at most %s"},
	{"len", "a length of %s"},
	{"min_len", "a length of at least %s"},
	{"max_len", "at most %s characters"},
	{"min_bytes", "at least %s bytes"},
	{"max_bytes", "at most %s bytes"},
	{"min_items", "at least %s"},
	{"max_items", "at most %s items"},
	{"max_pairs", "at most %s entries"},
	{"prefix", "starts with %s"},
	{"pattern", "matches %s"},
	{"email", "an email address%.0s"},
	{"uri", "a URL%.0s"},
	{"uuid", "a UUID%.0s"},
	{"unique", "no repeats%.0s"},
	{"gt_now", "in the future%.0s"},
	{"keys", "each key: %s"},
	{"values", "each value: %s"},
	{"items", "each: %s"},
}

// Limits puts the field's rules into words, such as "at most 100 characters". It leaves out Required.
func (f Field) Limits() string { return limits(f.Rules()) }

// Demands is Limits, led by whether the field is required.
func (f Field) Demands() string {
	if !f.Required() {
		return f.Limits()
	}
	return strings.TrimSuffix("required; "+f.Limits(), "; ")
}

func limits(rules *validate.FieldRules) string {
	var words []string
	all := rules.ProtoReflect()
	if kind := all.WhichOneof(all.Descriptor().Oneofs().ByName("type")); kind != nil {
		set := all.Get(kind).Message()
		for _, wording := range wordings {
			rule := set.Descriptor().Fields().ByName(wording.rule)
			if rule == nil || !set.Has(rule) {
				continue
			}
			format := wording.format
			if rules.HasBytes() {
				format = strings.Replace(format, "characters", "bytes", 1)
			}
			if value := ruleValue(rule, set.Get(rule)); value != "" {
				words = append(words, fmt.Sprintf(format, value))
			}
		}
	}
	for _, rule := range rules.GetCel() {
		words = append(words, cmp.Or(rule.GetMessage(), rule.GetExpression()))
	}
	return strings.Join(words, "; ")
}

func ruleValue(rule protoreflect.FieldDescriptor, value protoreflect.Value) string {
	if !rule.IsList() {
		return valueText(value)
	}
	texts := make([]string, value.List().Len())
	for i := range texts {
		texts[i] = valueText(value.List().Get(i))
	}
	return strings.Join(texts, ", ")
}

func valueText(value protoreflect.Value) string {
	switch value := value.Interface().(type) {
	case string:
		return "`" + cmp.Or(value, `""`) + "`"
	case protoreflect.Message:
		switch message := value.Interface().(type) {
		case *durationpb.Duration:
			return fmt.Sprintf("%ds", message.GetSeconds())
		case *validate.FieldRules:
			return limits(message)
		}
		return ""
	}
	return value.String()
}
