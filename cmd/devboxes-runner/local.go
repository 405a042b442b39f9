package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/hosts"
	"github.com/devboxes/devboxes/internal/keyfile"
	"github.com/devboxes/devboxes/runner"
)

// maxTokenBytes holds a private key too.
const maxTokenBytes = 16 << 10

// localOptions are the bounds and keys that the control plane can neither change nor see.
type localOptions struct {
	hosts, repositories, modelKeys, gitTokens, secrets []string
	signingKey                                         string
}

func (o *localOptions) register(flags *pflag.FlagSet, config *runner.Config) {
	flags.StringSliceVar(&config.Bounds.Images, "only-image", nil, "refuse Runs whose image matches no such `PATTERN`, as in golang:*")
	flags.StringSliceVar(&o.hosts, "only-host", nil, "refuse Runs whose sandboxes or tools may reach more than these `HOST[:PORT]`s")
	flags.StringSliceVar(&o.repositories, "only-repo", nil, "refuse Runs, and calls to a forge, about a repository that is under no such `URL`")
	flags.StringArrayVar(&o.modelKeys, "model-key", nil, "`URL=FILE`: the key for the provider at that URL")
	flags.StringArrayVar(&o.gitTokens, "git-token", nil, "`URL=FILE`: the token to fetch and push repositories under that URL")
	flags.StringVar(&o.signingKey, "signing-key", "", "the `FILE` of an OpenSSH private key that signs every Run's commits")
	flags.StringArrayVar(&o.secrets, "secret", nil, "`NAME@HOST=FILE`: a secret bound to that host, for the Projects that allow it")
}

func (o *localOptions) apply(config *runner.Config) (err error) {
	for _, pattern := range config.Bounds.Images {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("--only-image %q: %w", pattern, err)
		}
	}
	if config.Bounds.Hosts, err = each("--only-host", o.hosts, hosts.Parse); err != nil {
		return err
	}
	if config.Bounds.Repositories, err = each("--only-repo", o.repositories, giturl.ParseBase); err != nil {
		return err
	}
	if config.ModelKeys, err = each("--model-key", o.modelKeys, readKey); err != nil {
		return err
	}
	if config.GitTokens, err = each("--git-token", o.gitTokens, readKey); err != nil {
		return err
	}
	if config.SigningKey, err = readSigningKey(o.signingKey); err != nil {
		return fmt.Errorf("--signing-key: %w", err)
	}
	config.Secrets, err = each("--secret", o.secrets, readSecret)
	return err
}

func each[T any](flag string, texts []string, parse func(string) (T, error)) ([]T, error) {
	values := make([]T, len(texts))
	for i, text := range texts {
		var err error
		if values[i], err = parse(text); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
	}
	return values, nil
}

func readKey(text string) (key runner.Key, err error) {
	address, file, ok := strings.Cut(text, "=")
	if !ok {
		return key, errors.New("write it as URL=FILE")
	}
	if key.URL, err = giturl.ParseBase(address); err != nil {
		return key, err
	}
	key.Value, err = readToken(file)
	return key, err
}

var secretFlag = regexp.MustCompile(`^([A-Za-z_]\w*)@([^=*]+)=(.+)$`)

func readSecret(text string) (secret runner.Secret, err error) {
	parts := secretFlag.FindStringSubmatch(text)
	if parts == nil {
		return secret, errors.New("write it as NAME@HOST=FILE, with a variable's name and no wildcard")
	}
	secret.Name, secret.Host = parts[1], strings.ToLower(parts[2])
	if _, err := hosts.Parse(secret.Host); err != nil {
		return secret, err
	}
	secret.Value, err = readToken(parts[3])
	return secret, err
}

func readSigningKey(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	text, err := readText(name)
	if err == nil {
		_, err = keyfile.Signer(text)
	}
	return text, err
}

func readText(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxTokenBytes), unicode.BOMOverride(transform.Nop)))
	return string(text), err
}

func readToken(name string) (string, error) {
	text, err := readText(name)
	if err != nil {
		return "", err
	}
	words := strings.Fields(text)
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold one token and nothing else", name)
	}
	return words[0], nil
}
