package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"runtime"

	"github.com/devboxes/devboxes/internal/demo/sample"
	"github.com/devboxes/devboxes/internal/model/modeltest"
	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner"
)

// inherited is what the programs need of the person's environment: a model, the way to it, and a
// terminal. A forge's token is left out, so the demo can touch no real repository.
var inherited = []string{
	"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL",
	"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "TERM", "COLORTERM", "NO_COLOR", "LANG",
}

// stage is everything that the demo starts.
type stage struct {
	testenv.Stack
	machine      *testenv.Machine
	repository   string
	projectFlags []string
	// caveat says what did the agent's work.
	caveat string
}

func (s *stage) set(ctx context.Context, bin string) (err error) {
	if s.machine, err = s.NewMachine(bin); err != nil {
		return err
	}
	for _, name := range inherited {
		if value := os.Getenv(name); value != "" {
			s.machine.Env = append(s.machine.Env, name+"="+value)
		}
	}

	fmt.Println("Starting Gitea, a sandbox driver, Postgres and devboxes, in a temporary folder.")
	gitea, err := testenv.StartGitea(ctx)
	if err != nil {
		return err
	}
	s.Push(gitea.Stop)
	if s.repository, err = gitea.CreateRepository(ctx, "api", false, sample.Files()); err != nil {
		return err
	}
	driver, err := s.startSandboxes(ctx)
	if err != nil {
		return err
	}
	up, _, err := s.machine.Up(ctx, "--sandbox", driver)
	if err != nil {
		return err
	}
	s.Push(up.Stop)
	if _, err := s.machine.Run(ctx, gitea.Token, "forge", "add", "gitea", "--url", gitea.URL); err != nil {
		return err
	}
	if err := s.chooseModel(ctx); err != nil {
		return err
	}
	fmt.Printf("Sandboxes run on %s.\n%s\nTo watch in the console, open %s\n", driver, s.caveat, s.machine.SignInLink)
	return nil
}

func (s *stage) startSandboxes(ctx context.Context) (driver string, err error) {
	docker, err := testenv.StartDocker(ctx)
	if err != nil && runtime.GOOS == "linux" && ctx.Err() == nil {
		fmt.Printf("Going on without Docker: %v\n", err)
		return runner.Bubblewrap, nil
	} else if err != nil {
		return "", err
	}
	s.Push(docker.Stop)
	s.machine.Env = append(s.machine.Env, "DOCKER_HOST="+docker.Host)
	if runtime.GOOS == "linux" {
		// Made from this machine's own programs, so no registry is needed.
		image, err := docker.Image(ctx)
		if err != nil {
			return "", err
		}
		s.projectFlags = append(s.projectFlags, "--image", image)
	}
	return runner.Docker, nil
}

func (s *stage) chooseModel(ctx context.Context) error {
	if os.Getenv("ANTHROPIC_API_KEY") != "" || os.Getenv("OPENAI_API_KEY") != "" {
		s.caveat = "The model is real, on the key in your environment, and your provider bills you for it."
		return nil
	}
	s.caveat = "The model is a script, not an AI: its answers are written in advance, and everything else is real.\n" +
		"Set ANTHROPIC_API_KEY or OPENAI_API_KEY to see a real model do the task."
	key := rand.Text()
	server := modeltest.Start(key, sample.Script)
	s.Push(func() error {
		server.Close()
		return nil
	})
	s.projectFlags = append(s.projectFlags, "--model", "scripted/demo")
	_, err := s.machine.Run(ctx, key, "provider", "add", "scripted", "--api", "messages", "--url", server.URL)
	return err
}
