package console

import (
	"errors"
	"fmt"
	"strings"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (c *Console) mountOrgTracing() {
	c.screen("/organization/tracing", showOrgTracing, actions{"set": orgSetTracing, "off": orgDeleteTracing})
}

func showOrgTracing(v *visit) (view, error) {
	res, err := v.Insights.GetTracing(v.ctx, &v1.GetTracingRequest{})
	return orgConnectionView(v, "tracing", orgTracingTab(res.GetTracing())), err
}

func orgSetTracing(v *visit, f *form) (outcome, error) {
	request := &v1.SetTracingRequest{Url: f.text("url"), Content: f.on("content")}
	for i, line := range strings.Split(f.whole("headers"), "\n") {
		if name, value, ok := strings.Cut(line, ":"); ok {
			request.Headers = append(request.Headers, &v1.TracingHeader{Name: name, Value: value})
		} else if strings.TrimSpace(line) != "" {
			return outcome{}, wrong("headers", fmt.Errorf("line %d is not a header: write it as NAME: VALUE", i+1))
		}
	}
	old, err := v.Insights.GetTracing(v.ctx, &v1.GetTracingRequest{})
	if err != nil {
		return outcome{}, err
	}
	if old.GetTracing().GetHeaderCount() > 0 && len(request.GetHeaders()) == 0 {
		return outcome{}, wrong("headers", errors.New("saving replaces the headers, so give them again; to send none, turn tracing off first"))
	}
	res, err := v.Insights.SetTracing(v.ctx, request)
	return said("Each Run that ends from now on is sent to %s.", res.GetTracing().GetUrl()), err
}

func orgDeleteTracing(v *visit, _ *form) (outcome, error) {
	_, err := v.Insights.DeleteTracing(v.ctx, &v1.DeleteTracingRequest{})
	return said("Tracing is off."), err
}
