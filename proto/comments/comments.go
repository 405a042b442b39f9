// Package comments holds the API's comments, which Go's compiled descriptors leave out.
package comments

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

type entry struct {
	name protoreflect.FullName
	text string
}

// Of returns the comment above a declaration as one line, or "" if it has none.
func Of(d protoreflect.Descriptor) string {
	// The generator's descriptors come from source, and are newer than the entries.
	if locations := d.ParentFile().SourceLocations(); locations.Len() > 0 {
		return strings.Join(strings.Fields(locations.ByDescriptor(d).LeadingComments), " ")
	}
	at, found := slices.BinarySearchFunc(entries, d.FullName(), func(e entry, name protoreflect.FullName) int { return cmp.Compare(e.name, name) })
	if !found {
		return ""
	}
	return entries[at].text
}
