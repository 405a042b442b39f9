package driver

import (
	"context"
	"net/http"
	"strings"

	"github.com/devboxes/devboxes/controlplane/forge"
)

func (d *driver) Account(ctx context.Context) (forge.Account, error) {
	if known := d.account.Load(); known != nil {
		return *known, nil
	}
	account, err := d.api.Account(ctx)
	if err == nil && !validName(account.Name) {
		err = errNotAPI
	}
	if err != nil {
		return forge.Account{}, d.service.explain(err, "the token's user")
	}
	d.account.Store(&account)
	return account, nil
}

func (d *driver) Belongs(ctx context.Context, user, group string) (bool, error) {
	if !d.service.validPath(group, 1, 2) {
		return false, permanent("%.100q is not an organization or an organization/team: give it as it is in the forge's addresses", group)
	}
	if !validName(user) {
		return false, nil
	}
	belongs, err := d.api.Belongs(ctx, user, group)
	if HasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	return belongs && err == nil, d.service.explain(err, group)
}

func same(a, b forge.Account) bool { return a.Bot == b.Bot && strings.EqualFold(a.Name, b.Name) }
