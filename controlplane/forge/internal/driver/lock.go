package driver

import (
	"context"
	"strings"
	"sync"
)

type lockKey struct{ forge, repository, subject string }

// held maps each lockKey in use to a channel that closes when it is free. It belongs to the
// process because callers make a Forge for each job.
var held sync.Map

// lock keeps this process from making something twice, between looking for it and making it.
func (d *driver) lock(ctx context.Context, repo Repository, subject string) (unlock func(), err error) {
	key, mine := lockKey{d.service.site(), strings.ToLower(repo.String()), subject}, make(chan struct{})
	for {
		theirs, taken := held.LoadOrStore(key, mine)
		if !taken {
			return func() { held.Delete(key); close(mine) }, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
