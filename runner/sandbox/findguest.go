package sandbox

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// FindGuest returns the guest for Linux on arch (amd64 or arm64) that lies beside this program.
func FindGuest(arch string) (string, error) { return FindGuestIn("", arch) }

// FindGuestIn returns devboxes-guest-linux-ARCH in dir, or else devboxes-guest if that was built for
// Linux on arch. An empty dir is the folder that this program really lies in, past any links.
func FindGuestIn(dir, arch string) (string, error) {
	machine, ok := machines[arch]
	if !ok {
		return "", fmt.Errorf("sandboxes run on amd64 and arm64, not on %q", arch)
	}
	if dir == "" {
		self, err := os.Executable()
		if err == nil {
			self, err = filepath.EvalSymlinks(self)
		}
		if err != nil {
			return "", fmt.Errorf("look for devboxes-guest: %w", err)
		}
		dir = filepath.Dir(self)
	}

	named := filepath.Join(dir, "devboxes-guest-linux-"+arch)
	var unfit strings.Builder
	for _, path := range []string{named, filepath.Join(dir, "devboxes-guest")} {
		err := checkGuest(path, machine)
		if err == nil {
			return filepath.Abs(path)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			fmt.Fprintf(&unfit, " (%s: %v)", filepath.Base(path), err)
		}
	}
	return "", fmt.Errorf("%s has no devboxes-guest for linux/%s%s: reinstall devboxes, or run CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %s ./cmd/devboxes-guest",
		dir, arch, unfit.String(), arch, named)
}

// checkGuest catches here what inside a sandbox would be a baffling "no such file or directory".
func checkGuest(path string, machine elf.Machine) error {
	program, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer program.Close()
	if program.Machine != machine {
		return errors.New("built for another processor")
	}
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New("not statically linked")
	}
	return nil
}
