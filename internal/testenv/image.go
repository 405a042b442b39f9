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
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/docker/docker/api/types/image"
)

// Image returns the name of a small image with busybox in /bin and the host's git in /usr/bin,
// which it imports with no registry. changes are Dockerfile lines, such as "USER 1000". The name
// follows the content, so a daemon that outlives this process imports each image only once.
func (d *DockerDaemon) Image(ctx context.Context, changes ...string) (string, error) {
	layer, err := ImageLayer()
	if err != nil {
		return "", err
	}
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

var imageLayer = sync.OnceValues(func() ([]byte, error) {
	files, applets, err := imageContents()
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	var errs []error
	add := func(header tar.Header, content []byte) {
		header.Name, header.Mode, header.Size = header.Name[1:], 0o755, int64(len(content))
		errs = append(errs, archive.WriteHeader(&header))
		_, err := archive.Write(content)
		errs = append(errs, err)
	}
	for _, dir := range []string{"/bin", "/etc", "/root", "/usr", "/usr/bin", "/usr/share/git-core/templates"} {
		add(tar.Header{Typeflag: tar.TypeDir, Name: dir}, nil)
	}
	add(tar.Header{Name: "/etc/passwd"}, []byte("root:x:0:0::/root:/bin/sh\n"))
	for _, inside := range slices.Sorted(maps.Keys(files)) {
		content, err := os.ReadFile(files[inside])
		errs = append(errs, err)
		add(tar.Header{Name: inside}, content)
	}
	for _, applet := range applets {
		add(tar.Header{Typeflag: tar.TypeSymlink, Name: "/bin/" + applet, Linkname: "busybox"}, nil)
	}
	for _, command := range []string{"git-upload-pack", "git-receive-pack"} {
		add(tar.Header{Typeflag: tar.TypeSymlink, Name: "/usr/bin/" + command, Linkname: "git"}, nil)
	}
	add(tar.Header{Typeflag: tar.TypeSymlink, Name: "/usr/bin/git-remote-https", Linkname: "git-remote-http"}, nil)
	errs = append(errs, archive.Close())
	return layer.Bytes(), errors.Join(errs...)
})

var libraryPaths = regexp.MustCompile(`/\S+`)

// imageContents maps paths in the image to the host's files, and lists the programs in busybox.
func imageContents() (files map[string]string, applets []string, err error) {
	ctx := context.Background()
	files = map[string]string{}
	execPath, _ := exec.CommandContext(ctx, "git", "--exec-path").Output()
	remoteHTTP := strings.TrimSpace(string(execPath)) + "/git-remote-http"
	for name, inside := range map[string]string{"busybox": "/bin/busybox", "git": "/usr/bin/git", remoteHTTP: "/usr/bin/git-remote-http"} {
		program, _ := exec.LookPath(name)
		binary, err := elf.Open(program)
		if err != nil {
			return nil, nil, fmt.Errorf("%s for Linux is %w", name, ErrMissing)
		}
		_ = binary.Close()
		files[inside] = program
		libraries, _ := exec.CommandContext(ctx, "ldd", program).Output() // fails on a static program
		for _, library := range libraryPaths.FindAllString(string(libraries), -1) {
			files[library] = library
		}
	}
	list, err := exec.CommandContext(ctx, files["/bin/busybox"], "--list").Output()
	return files, slices.DeleteFunc(strings.Fields(string(list)), func(applet string) bool { return applet == "busybox" }), err
}
