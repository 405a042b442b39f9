package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/internal/cli/api"
	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const waitHelp = "wait for the Run, and exit 0 if it succeeded, 1 if not, 3 if it waits for a person"

func (a *app) create() *cobra.Command {
	request := &v1.CreateSessionRequest{}
	var wait bool
	cmd := &cobra.Command{
		Use:   "create TASK",
		Short: "Start a Session on a task, and print its key",
		Example: `  devboxes create "Add a /health endpoint"
  devboxes create - --project api --wait < ticket.md`,
		Annotations: hint("put the task in quotes"),
		RunE: a.remote(func(ctx context.Context, client *api.Client, args []string) (err error) {
			if request.Task, err = a.message(args[0]); err != nil {
				return err
			}
			response, err := client.Sessions.CreateSession(ctx, request)
			if err != nil {
				return err
			}
			key := response.GetSession().GetKey()
			if !a.json {
				a.out.Printf("%s\n", key)
			}
			a.suggestLogs(key)
			if !wait {
				return a.report(response, func() {})
			}
			ended, err := a.await(ctx, client, key, 1)
			if err != nil {
				return err
			}
			response.Session = ended.session
			return a.reportEnding(response, ended, a.log)
		}),
	}
	a.projectFlag(cmd, &request.Project, "the `PROJECT` (default: the only one)")
	cmd.Flags().StringVar(&request.Blueprint, "blueprint", "", "the Blueprint's `NAME` (default: the Project's)")
	cmd.Flags().StringVar(&request.Title, "title", "", "the Session's `TITLE` (default: the start of the task)")
	cmd.Flags().BoolVar(&wait, "wait", false, waitHelp)
	completeFlag(cmd, "blueprint", a.completion(blueprintNames))
	return endsInText(cmd)
}

func (a *app) send() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:               "send KEY TEXT",
		Short:             "Ask for more work on a Session's branch",
		Example:           `  devboxes send API-1 "Also add a test"`,
		Annotations:       hint("put the text in quotes"),
		ValidArgsFunction: a.firstArgument(sessionKeys),
		RunE: a.remote(func(ctx context.Context, client *api.Client, args []string) error {
			text, err := a.message(args[1])
			if err != nil {
				return err
			}
			response, err := client.Sessions.SendMessage(ctx, &v1.SendMessageRequest{Key: args[0], Text: text})
			if err != nil {
				return err
			}
			key := response.GetSession().GetKey()
			a.log.Printf("Run %d of %s will do this.\n", response.GetRun(), key)
			a.suggestLogs(key)
			if !wait {
				return a.report(response, func() {})
			}
			ended, err := a.await(ctx, client, key, response.GetRun())
			if err != nil {
				return err
			}
			response.Session = ended.session
			return a.reportEnding(response, ended, a.log)
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, waitHelp)
	return endsInText(cmd)
}

func (a *app) suggestLogs(key string) {
	if a.log.Terminal {
		a.log.Printf("%s\n", screen.Faint.Of("Watch it with `devboxes logs -f "+key+"`."))
	}
}

func (a *app) cancel() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel KEY",
		Short:             "Stop a Session's Run and its queued follow-ups, keeping the work so far",
		ValidArgsFunction: a.firstArgument(sessionKeys),
		RunE: a.remote(func(ctx context.Context, client *api.Client, args []string) error {
			response, err := client.Sessions.CancelSession(ctx, &v1.CancelSessionRequest{Key: args[0]})
			if err != nil {
				return err
			}
			session := response.GetSession()
			dropped := droppedFollowUps(session.GetRuns())
			switch session.GetState() {
			case v1.RunState_RUN_STATE_RUNNING:
				return a.confirm(response, "%s will stop once its Runner has saved the work.%s", session.GetKey(), dropped)
			case v1.RunState_RUN_STATE_CANCELLED:
				return a.confirm(response, "%s is cancelled. `devboxes send` continues it.%s", session.GetKey(), dropped)
			default:
				return a.confirm(response, "%s had already ended.", session.GetKey())
			}
		}),
	}
}

// droppedFollowUps is a further line for a Session whose last Run was cancelled before it began.
func droppedFollowUps(runs []*v1.Run) string {
	if len(runs) < 2 {
		return ""
	}
	if last := runs[len(runs)-1]; last.GetState() != v1.RunState_RUN_STATE_CANCELLED || last.GetStartTime() != nil {
		return ""
	}
	return "\nIts queued follow-ups are cancelled too: send them again if you still want them."
}
