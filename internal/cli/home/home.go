// Package home keeps the CLI's settings in DEVBOXES_HOME.
package home

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Dir is the absolute path of the folder, which need not exist yet.
type Dir string

// Locate returns DEVBOXES_HOME, or else ~/.devboxes.
func Locate(getenv func(string) string) (Dir, error) {
	path := getenv("DEVBOXES_HOME")
	if path == "" {
		path = "~/.devboxes"
	}
	path, err := Abs(path, getenv)
	if err != nil {
		return "", fmt.Errorf("%w, or set DEVBOXES_HOME", err)
	}
	return Dir(path), nil
}

// Abs makes path absolute, expanding a leading ~ that the shell left alone.
func Abs(path string, getenv func(string) string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if getenv("HOME") == "" {
			return "", errors.New("there is no home folder: set HOME")
		}
		path = getenv("HOME") + path[1:]
	}
	return filepath.Abs(path)
}

// Path returns that of a file in the folder.
func (d Dir) Path(name ...string) string {
	return filepath.Join(string(d), filepath.Join(name...))
}

// ReadJSON fills value from a file, and leaves it alone if there is none.
func ReadJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// WriteJSON is WriteFile for a value.
func WriteJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(path, append(data, '\n'))
}

// WriteFile replaces a file whole or not at all, with one that only its owner can read.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
