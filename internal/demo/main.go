// Command demo takes a task to a pull request on real Postgres, a real sandbox and real Gitea,
// with the built programs, and removes all of it afterwards.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/term"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/devboxes/devboxes/internal/demo/sample"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func main() {
	bin := flag.String("bin", "bin", "the folder of the built programs")
	flag.Parse()
	if err := run(*bin); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(bin string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if bin, err = filepath.Abs(bin); err != nil {
		return err
	}
	s := &stage{}
	defer func() { err = errors.Join(err, s.Stop()) }()
	if err := s.set(ctx, bin); err != nil {
		return err
	}

	const key = "API-1"
	for _, args := range [][]string{
		append([]string{"project", "create", "api", "--repo", s.repository, "--test", sample.TestCommand}, s.projectFlags...),
		{"create", sample.Task},
		{"logs", "-f", key},
		{"send", key, sample.FollowUp},
		{"logs", "-f", "--run", "2", key},
		{"diff", key},
	} {
		if err := s.show(ctx, args); err != nil {
			return err
		}
	}
	url, err := s.pullRequest(ctx, key)
	if err != nil {
		return err
	}
	fmt.Printf("\nThe pull request: %s\n%s\n", url, s.caveat)
	if term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Print("Open it in a browser, then press Enter to stop and remove everything. ")
		awaitEnter(ctx)
	}
	return nil
}

// show runs a command as if a person had typed it.
func (s *stage) show(ctx context.Context, args []string) error {
	typed := []string{"$ devboxes"}
	for _, arg := range args {
		if strings.Contains(arg, " ") {
			arg = strconv.Quote(arg)
		}
		typed = append(typed, arg)
	}
	fmt.Printf("\n%s\n", strings.Join(typed, " "))
	cmd := s.machine.Command(ctx, "devboxes", args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
	return cmd.Run()
}

func (s *stage) pullRequest(ctx context.Context, key string) (string, error) {
	out, err := s.machine.Run(ctx, "", "wait", key, "--json")
	if err != nil {
		return "", err
	}
	var res v1.GetSessionResponse
	if err := protojson.Unmarshal([]byte(out), &res); err != nil {
		return "", err
	}
	if len(res.GetSession().GetPullRequests()) == 0 {
		return "", errors.New("the Session opened no pull request; its log above says why")
	}
	return res.GetSession().GetPullRequests()[0].GetUrl(), nil
}

func awaitEnter(ctx context.Context) {
	entered := make(chan struct{})
	go func() {
		bufio.NewScanner(os.Stdin).Scan()
		close(entered)
	}()
	select {
	case <-entered:
	case <-ctx.Done():
	}
}
