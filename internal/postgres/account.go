package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"syscall"
)

// account is the user that runs Postgres for root, which Postgres refuses. Nil is the current user.
type account struct{ uid, gid uint32 }

func accountFor(data string) (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	var owner syscall.Stat_t
	if syscall.Stat(data, &owner) == nil && owner.Uid != 0 {
		return &account{owner.Uid, owner.Gid}, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		found, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(found.Uid)
		gid, gidErr := strconv.Atoi(found.Gid)
		return &account{uint32(uid), uint32(gid)}, errors.Join(uidErr, gidErr)
	}
	return nil, errors.New("root cannot run Postgres, and there is no user named postgres or nobody: add one, or run as another user")
}

func (a *account) credential() *syscall.Credential {
	if a == nil {
		return nil
	}
	return &syscall.Credential{Uid: a.uid, Gid: a.gid}
}

// lend gives the account a file or folder, and returns the name under which cmd can open it.
// On Linux that is an inherited descriptor, so the folders above can stay closed to the account.
func (a *account) lend(cmd *exec.Cmd, path string) (string, error) {
	if a == nil {
		return path, nil
	}
	if err := os.Chown(path, int(a.uid), int(a.gid)); err != nil {
		return "", err
	}
	if runtime.GOOS != "linux" {
		return path, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	return fmt.Sprintf("/proc/self/fd/%d", 2+len(cmd.ExtraFiles)), nil
}
