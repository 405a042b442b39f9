// Package stamp turns stored times into the API's.
package stamp

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Of returns nil for a time that is NULL.
func Of(t *time.Time) *timestamppb.Timestamp {
	if t == nil {
		return nil
	}
	return timestamppb.New(*t)
}
