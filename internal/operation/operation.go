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

var all = sync.OnceValue(func() (operations []Operation) {
	protoregistry.GlobalFiles.RangeFilesByPackage(v1.File_devboxes_v1_operation_proto.Package(), func(file protoreflect.FileDescriptor) bool {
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
})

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

// RoleName returns a role as people write it, such as "admin".
func RoleName(role v1.Role) string {
	return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_"))
}
