package cli

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/internal/cli/api"
	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/cli/screen"
	"github.com/devboxes/devboxes/internal/giturl"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const langfusePath = "/api/public/otel"

var (
	langfusePublicKey = regexp.MustCompile(`pk-lf-[\w-]+`)
	langfuseSecretKey = regexp.MustCompile(`sk-lf-[\w-]+`)
)

func (a *app) tracing() *cobra.Command {
	return group("tracing", "Send traces of Runs to your own OpenTelemetry endpoint", a.tracingSet(), a.tracingShow(), a.tracingOff())
}

func (a *app) tracingSet() *cobra.Command {
	request := &v1.SetTracingRequest{}
	var langfuse bool
	cmd := &cobra.Command{
		Use:   "set",
		Short: "Turn tracing on, with the endpoint's headers on stdin",
		Example: `  devboxes tracing set --endpoint http://localhost:4318 < /dev/null
  echo "Authorization: Bearer $TOKEN" | devboxes tracing set --endpoint https://otel.example.com
  echo "$LANGFUSE_PUBLIC_KEY:$LANGFUSE_SECRET_KEY" | devboxes tracing set --langfuse --endpoint https://cloud.langfuse.com`,
		Annotations: hint("headers and keys go on stdin"),
		RunE: a.remote(func(ctx context.Context, client *api.Client, _ []string) error {
			complete := a.addHeaders
			if langfuse {
				complete = a.addLangfuse
			}
			if err := complete(request); err != nil {
				return err
			}
			response, err := client.Insights.SetTracing(ctx, request)
			if err != nil {
				return err
			}
			return a.confirm(response, "Each Run that ends from now on is sent to %s, %s. `devboxes tracing show` says how that goes.",
				response.GetTracing().GetUrl(), traceContent(response.GetTracing()))
		}),
	}
	cmd.Flags().StringVar(&request.Url, "endpoint", "", "the base `URL` of an OTLP/HTTP receiver")
	cmd.Flags().BoolVar(&langfuse, "langfuse", false, "the endpoint is a Langfuse server, and stdin has its public and secret keys")
	cmd.Flags().BoolVar(&request.Content, "content", false, "also send tasks, replies, commands and output, which hold your code")
	requireFlags(cmd, "endpoint")
	return cmd
}

// addHeaders reads lines of "Name: value", or of "name=value,name=value" as in OTEL_EXPORTER_OTLP_HEADERS.
// Its errors repeat none of the text.
func (a *app) addHeaders(request *v1.SetTracingRequest) error {
	text, err := a.readKey("a header as NAME: VALUE, or nothing")
	if err != nil {
		return err
	}
	if langfusePublicKey.MatchString(text) && langfuseSecretKey.MatchString(text) {
		return errors.New("those look like Langfuse's keys: add --langfuse")
	}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if name, value, ok := strings.Cut(line, ":"); ok && !strings.Contains(name, "=") {
			request.Headers = append(request.Headers, &v1.TracingHeader{Name: name, Value: value})
			continue
		}
		line = strings.Trim(strings.TrimPrefix(strings.TrimPrefix(line, "export "), "OTEL_EXPORTER_OTLP_HEADERS="), `"',`)
		for pair := range strings.SplitSeq(line, ",") {
			name, escaped, _ := strings.Cut(pair, "=")
			value, err := url.PathUnescape(escaped)
			if err != nil || strings.Trim(value, "=") == "" { // a key alone may end in base64's padding
				return fmt.Errorf("line %d is not a header: write it as NAME: VALUE, such as Authorization: Bearer KEY", i+1)
			}
			request.Headers = append(request.Headers, &v1.TracingHeader{Name: name, Value: value})
		}
	}
	return nil
}

// addLangfuse finds the two keys in any text, such as the lines that Langfuse offers for a .env file.
func (a *app) addLangfuse(request *v1.SetTracingRequest) error {
	address, err := giturl.ParseBase(request.GetUrl())
	if err != nil {
		return err
	}
	prefix, _, _ := strings.Cut(address.Path, "/api/public")
	address.Path = prefix + langfusePath

	text, err := a.readKey("the keys as PUBLIC:SECRET")
	if err != nil {
		return err
	}
	public, secret := slices.Compact(langfusePublicKey.FindAllString(text, -1)), slices.Compact(langfuseSecretKey.FindAllString(text, -1))
	if len(public) != 1 || len(secret) != 1 {
		return errors.New("give one public key and one secret key on stdin, as pk-lf-...:sk-lf-...; Langfuse has them in a project's settings")
	}
	request.Url, request.Headers = address.String(), []*v1.TracingHeader{
		{Name: "Authorization", Value: "Basic " + base64.StdEncoding.EncodeToString([]byte(public[0]+":"+secret[0]))},
		{Name: "X-Langfuse-Ingestion-Version", Value: "4"}, // or spans show up minutes late
	}
	return nil
}

func (a *app) tracingShow() *cobra.Command {
	return &cobra.Command{
		Use:   "show",
		Short: "Show where traces go, and the last failure",
		RunE: a.remote(func(ctx context.Context, client *api.Client, _ []string) error {
			response, err := client.Insights.GetTracing(ctx, &v1.GetTracingRequest{})
			if err != nil {
				return err
			}
			return a.report(response, func() { a.showTracing(response.GetTracing()) })
		}),
	}
}

func (a *app) showTracing(tracing *v1.Tracing) {
	if tracing == nil {
		a.out.Printf("Tracing is off. Turn it on with `devboxes tracing set --endpoint URL`.\n")
		return
	}
	sent := "nothing yet"
	if at := tracing.GetLastSendTime(); at != nil {
		sent = human.Ago(at.AsTime())
	}
	table := screen.NewTable()
	table.Field("Endpoint", tracing.GetUrl())
	table.Field("Headers", fmt.Sprint(tracing.GetHeaderCount()))
	table.Field("Traces", traceContent(tracing))
	table.Field("Last sent", sent)
	if at := tracing.GetLastFailureTime(); at != nil {
		table.Field("Last failure", human.Join(human.Ago(at.AsTime()), tracing.GetLastFailure()))
	}
	a.out.Table(table)
}

func traceContent(tracing *v1.Tracing) string {
	if tracing.GetContent() {
		return "with tasks, code and output"
	}
	return "without tasks, code or output"
}

func (a *app) tracingOff() *cobra.Command {
	return &cobra.Command{
		Use:   "off",
		Short: "Stop sending traces, and forget the headers",
		RunE: a.remote(func(ctx context.Context, client *api.Client, _ []string) error {
			response, err := client.Insights.DeleteTracing(ctx, &v1.DeleteTracingRequest{})
			if err != nil {
				return err
			}
			return a.confirm(response, "Tracing is off.")
		}),
	}
}
