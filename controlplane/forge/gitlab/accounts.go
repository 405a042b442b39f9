package gitlab

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v2"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/internal/driver"
)

// botName matches the users that GitLab makes for tokens. A note says no more of its author.
var botName = regexp.MustCompile(`^((project|group)_\d+_bot|service_account_)`)

func account(name string) forge.Account {
	return forge.Account{Name: name, Bot: botName.MatchString(name)}
}

func (a *api) Account(ctx context.Context) (forge.Account, error) {
	user, _, err := a.sdk.Users.CurrentUser(gitlab.WithContext(ctx))
	return account(cmp.Or(user, new(gitlab.User)).Username), err
}

func (a *api) userID(ctx context.Context, name string) (int64, error) {
	users, _, err := a.sdk.Users.ListUsers(&gitlab.ListUsersOptions{Username: &name}, gitlab.WithContext(ctx))
	for _, user := range users {
		if user != nil && strings.EqualFold(user.Username, name) {
			return user.ID, nil
		}
	}
	return 0, cmp.Or[error](err, &driver.StatusError{Status: http.StatusNotFound})
}

// Belongs counts the members of the groups above, who have all of a member's rights.
func (a *api) Belongs(ctx context.Context, user, group string) (bool, error) {
	id, err := a.userID(ctx, user)
	if err != nil {
		return false, err
	}
	member, _, err := a.sdk.GroupMembers.GetInheritedGroupMember(group, id, gitlab.WithContext(ctx))
	return member != nil && member.State == "active" && member.AccessLevel >= gitlab.GuestPermissions, err
}
