package testenv

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/docker/docker/api/types/image"
)

// Contents are what an image has beside busybox and git. Every file is root's, and executable.
type Contents struct {
	// Programs are the host's, with their libraries. A name goes in /usr/bin, and a path stays as it is.
	Programs []string
	// Folders are the host's, with all that is under them.
	Folders []string
	// Files are texts by path. A path that ends in a slash is an empty folder.
	Files map[string]string
}

// Image returns the name of a small image with busybox in /bin and the host's git in /usr/bin,
// which it imports with no registry. changes are Dockerfile lines, such as "USER 1000". The name
// follows the content, so a daemon that outlives this process imports each image only once.
func (d *DockerDaemon) Image(ctx context.Context, changes ...string) (string, error) {
	layer, err := ImageLayer()
	if err != nil {
		return "", err
	}
	return d.importImage(ctx, layer, changes)
}

// ImageWith is Image with more in it.
func (d *DockerDaemon) ImageWith(ctx context.Context, more Contents, changes ...string) (string, error) {
	layer, err := more.layer(ctx)
	if err != nil {
		return "", err
	}
	return d.importImage(ctx, layer, changes)
}

func (d *DockerDaemon) importImage(ctx context.Context, layer []byte, changes []string) (string, error) {
	name := fmt.Sprintf("devboxes-test:%.8x", sha256.Sum256(fmt.Appendf(nil, "%x %q", sha256.Sum256(layer), changes)))

	d.importing.Lock()
	defer d.importing.Unlock()
	if _, err := d.Client.ImageInspect(ctx, name); err == nil {
		return name, nil
	}
	progress, err := d.Client.ImageImport(ctx, image.ImportSource{Source: bytes.NewReader(layer), SourceName: "-"}, name, image.ImportOptions{Changes: changes})
	if err != nil {
		return "", fmt.Errorf("import %s: %w", name, err)
	}
	defer progress.Close()
	report, _ := io.ReadAll(progress)
	if _, err := d.Client.ImageInspect(ctx, name); err != nil {
		return "", fmt.Errorf("import %s: %w: %s", name, err, report)
	}
	return name, nil
}

// ImageLayer returns the files of DockerDaemon.Image as a tar archive.
func ImageLayer() ([]byte, error) { return imageLayer() }

var imageLayer = sync.OnceValues(func() ([]byte, error) { return Contents{}.layer(context.Background()) })

func (c Contents) layer(ctx context.Context) ([]byte, error) {
	files, err := c.hostFiles(ctx)
	if err != nil {
		return nil, err
	}
	applets, err := exec.CommandContext(ctx, files["/bin/busybox"], "--list").Output()
	errs := []error{err}

	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	add := func(header tar.Header, content []byte) {
		header.Name, header.Mode, header.Size = header.Name[1:], 0o755, int64(len(content))
		errs = append(errs, archive.WriteHeader(&header))
		_, err := archive.Write(content)
		errs = append(errs, err)
	}
	texts := map[string]string{"/root/": "", "/usr/share/git-core/templates/": "", "/etc/passwd": "root:x:0:0::/root:/bin/sh\n"}
	maps.Copy(texts, c.Files)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		add(tar.Header{Name: name}, []byte(texts[name]))
	}
	for _, inside := range slices.Sorted(maps.Keys(files)) {
		content, err := os.ReadFile(files[inside])
		errs = append(errs, err)
		add(tar.Header{Name: inside}, content)
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if files["/bin/"+applet] == "" {
			add(tar.Header{Typeflag: tar.TypeSymlink, Name: "/bin/" + applet, Linkname: "busybox"}, nil)
		}
	}
	for _, command := range []string{"git-upload-pack", "git-receive-pack"} {
		add(tar.Header{Typeflag: tar.TypeSymlink, Name: "/usr/bin/" + command, Linkname: "git"}, nil)
	}
	add(tar.Header{Typeflag: tar.TypeSymlink, Name: "/usr/bin/git-remote-https", Linkname: "git-remote-http"}, nil)
	errs = append(errs, archive.Close())
	return layer.Bytes(), errors.Join(errs...)
}

var libraryPaths = regexp.MustCompile(`/\S+`)

// hostFiles maps paths in the image to the host's files.
func (c Contents) hostFiles(ctx context.Context) (map[string]string, error) {
	execPath, _ := exec.CommandContext(ctx, "git", "--exec-path").Output()
	programs := map[string]string{
		"/bin/busybox": "busybox", "/usr/bin/git": "git", "/usr/bin/git-remote-http": strings.TrimSpace(string(execPath)) + "/git-remote-http",
	}
	for _, name := range c.Programs {
		if filepath.IsAbs(name) {
			programs[name] = name
		} else {
			programs["/usr/bin/"+name] = name
		}
	}
	files := map[string]string{}
	for inside, name := range programs {
		program := name
		if !filepath.IsAbs(name) {
			program, _ = exec.LookPath(name)
		}
		binary, err := elf.Open(program)
		if err != nil {
			return nil, fmt.Errorf("%s for Linux is %w", name, ErrMissing)
		}
		_ = binary.Close()
		files[inside] = program
		libraries, _ := exec.CommandContext(ctx, "ldd", program).Output() // fails on a static program
		for _, library := range libraryPaths.FindAllString(string(libraries), -1) {
			files[library] = library
		}
	}
	for _, folder := range c.Folders {
		err := filepath.WalkDir(folder, func(path string, _ os.DirEntry, err error) error {
			if info, broken := os.Stat(path); broken == nil && info.Mode().IsRegular() {
				files[path] = path
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("%s is %w", folder, ErrMissing)
		}
	}
	return files, nil
}
