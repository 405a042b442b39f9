package repo

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/devboxes/devboxes/internal/giturl"
)

// maxConfig bounds .gitmodules and .lfsconfig.
const maxConfig = 1 << 20

var httpAddress = regexp.MustCompile(`(?i)^https?://`)

// config reads a commit's file in git's configuration format. An absent file has no settings.
func (g git) config(ctx context.Context, commit, file string) ([]setting, error) {
	blob, err := g.resolve(ctx, commit+":"+file)
	if _, absent := errors.AsType[*exitError](err); absent {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	text, err := g.read(ctx, command("cat-file", "blob", blob), maxConfig)
	if errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", file, maxConfig>>20)
	}
	var listing string
	if err == nil {
		listing, err = g.text(ctx, command("config", "--file=-", "--no-includes", "--list", "-z").input(string(text)))
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", file, err)
	}
	return parseSettings(listing), nil
}

// declaration is what .gitmodules says of a submodule. Its name is never used.
type declaration struct {
	path, url string
	skipped   bool
}

// declarations returns a commit's by path.
func (g git) declarations(ctx context.Context, commit string) (map[string]declaration, error) {
	settings, err := g.config(ctx, commit, ".gitmodules")
	var sections []string
	bySection := map[string]declaration{}
	for _, s := range settings {
		key := path.Ext(s.key)
		section := strings.TrimSuffix(s.key, key)
		d := bySection[section]
		switch key {
		case ".path":
			d.path, sections = path.Clean(s.value), append(sections, section)
		case ".url":
			d.url = s.value
		case ".update":
			d.skipped = s.value == "none"
		}
		bySection[section] = d
	}
	byPath := map[string]declaration{}
	for _, section := range sections {
		byPath[bySection[section].path] = bySection[section]
	}
	return byPath, err
}

// submoduleAddress returns where to read the submodule that .gitmodules places at dir.
func (r *Repo) submoduleAddress(dir, written string, trusted bool) (giturl.URL, error) {
	address, err := r.remote.locate(written)
	if err != nil {
		return address, err
	}
	source := address
	// A person's own checkout has its submodules at hand, and needs no token for them.
	if inside := filepath.Join(r.remote.URL.Clone(), dir); r.remote.URL.IsPath() && trusted {
		if _, err := os.Stat(filepath.Join(inside, ".git")); err == nil {
			if source, err = giturl.Parse(inside); err != nil {
				return source, err
			}
		}
	}
	return r.family.admit(address, source, trusted)
}

// admit returns where to read from for an address, if a trusted commit has named it. Otherwise an
// agent could have the Runner carry data, in an address, to any host.
func (f *family) admit(address, source giturl.URL, trusted bool) (giturl.URL, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if trusted {
		f.addresses[address.String()] = source
	}
	source, known := f.addresses[address.String()]
	if !known {
		return source, fmt.Errorf("%s is new in this Session, and only addresses that the base branch names are fetched", address)
	}
	return source, nil
}

// locate reads an address that is written in one of the repository's files.
func (m Remote) locate(written string) (giturl.URL, error) {
	home, err := url.Parse(m.URL.Clone())
	switch relative := strings.HasPrefix(written, "./") || strings.HasPrefix(written, "../"); {
	case relative && m.URL.IsPath():
		written = path.Join(m.URL.Clone(), written)
	case err != nil && !m.URL.IsPath():
		return giturl.URL{}, err
	case relative:
		written = (&url.URL{Scheme: home.Scheme, Host: home.Host, Path: path.Join(home.Path, written)}).String()
	}
	address, err := giturl.Parse(written)
	if err != nil {
		return address, err
	}
	if address.IsPath() && !m.URL.IsPath() || address.IsLocal() && !m.URL.IsLocal() {
		return address, fmt.Errorf("%s is on the Runner's own machine, and the repository that names it is not", address)
	}
	if address.IsPath() || m.URL.IsPath() || httpAddress.MatchString(written) {
		return address, nil
	}
	// An SSH address does not say where its host serves HTTP, but the repository's own may.
	there, err := url.Parse(address.Clone())
	if err != nil || there.Port() != "" || there.Hostname() != home.Hostname() {
		return address, err
	}
	there.Scheme, there.Host = home.Scheme, home.Host
	return giturl.Parse(there.String())
}

// other returns the Remote of an address that the repository names, which is only ever read.
func (m Remote) other(address giturl.URL) (_ Remote, err error) {
	other := Remote{Tenant: m.Tenant, Project: m.Project, Name: m.Name, URL: address, Submodules: m.Submodules, named: true}
	if m.Submodules != nil {
		other.Username, other.Token, err = m.Submodules(address)
	}
	return other, err
}
