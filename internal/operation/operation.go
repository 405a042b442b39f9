// Package operation reads the API's operations from its descriptors, so that every way in agrees
// on what they are.
package operation

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/devboxes/devboxes/proto/comments"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Operation is an RPC and what it declares of itself.
type Operation struct {
	*v1.Operation
	Method protoreflect.MethodDescriptor
}

// Of returns a method's Operation.
func Of(method protoreflect.MethodDescriptor) Operation {
	return Operation{proto.GetExtension(method.Options(), v1.E_Operation).(*v1.Operation), method}
}

var all = sync.OnceValue(func() []Operation { return In(protoregistry.GlobalFiles) })

// In is All for other descriptors than those that were compiled in.
func In(files *protoregistry.Files) (operations []Operation) {
	files.RangeFilesByPackage(v1.File_devboxes_v1_operation_proto.Package(), func(file protoreflect.FileDescriptor) bool {
		for s := range file.Services().Len() {
			methods := file.Services().Get(s).Methods()
			for m := range methods.Len() {
				operations = append(operations, Of(methods.Get(m)))
			}
		}
		return true
	})
	slices.SortFunc(operations, func(a, b Operation) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return operations
}

// All returns the operations of the API by name. The runner protocol is not among them.
func All() []Operation { return slices.Clone(all()) }

// Named finds an operation, in any letter case.
func Named(name string) (Operation, bool) {
	at := slices.IndexFunc(all(), func(o Operation) bool { return strings.EqualFold(o.GetName(), strings.TrimSpace(name)) })
	if at < 0 {
		return Operation{}, false
	}
	return all()[at], true
}

// Path is where the operation is served.
func (o Operation) Path() string {
	return "/" + string(o.Method.Parent().FullName()) + "/" + string(o.Method.Name())
}

// ReadOnly reports whether the operation changes nothing.
func (o Operation) ReadOnly() bool {
	return o.Method.Options().(*descriptorpb.MethodOptions).GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}

// Delegable reports whether a delegation token can be granted the operation.
func (o Operation) Delegable() bool {
	return o.GetRole() != v1.Role_ROLE_UNSPECIFIED && !o.GetInPerson()
}

// Summary is the first sentence of the operation's comment.
func (o Operation) Summary() string {
	return strings.TrimSpace(strings.SplitAfter(comments.Of(o.Method), ". ")[0])
}

// Who says who may run the operation: its least role, "signed in" or "anyone".
func (o Operation) Who() string {
	switch {
	case o.GetOpen():
		return "anyone"
	case o.GetPersonal():
		return "signed in"
	}
	return RoleName(o.GetRole())
}

// Paged reports whether the operation answers a page at a time.
func (o Operation) Paged() bool {
	return o.Method.Input().Fields().ByName(pageToken) != nil && o.Method.Output().Fields().ByName(nextPageToken) != nil
}

// Traits says in a few words each what sets the operation apart.
func (o Operation) Traits() (traits []string) {
	for _, trait := range []struct {
		holds bool
		words string
	}{
		{o.ReadOnly(), "read-only"},
		{o.GetDestructive(), "destructive"},
		{o.Paged(), "paged"},
		{o.Method.IsStreamingServer(), "streams"},
		{!o.Delegable() && !o.GetOpen(), "cannot be delegated"},
	} {
		if trait.holds {
			traits = append(traits, trait.words)
		}
	}
	return traits
}

// RoleName returns a role as people write it, such as "admin".
func RoleName(role v1.Role) string {
	return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_"))
}
