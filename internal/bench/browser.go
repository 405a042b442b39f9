package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"

	"github.com/devboxes/devboxes/controlplane/people"
)

const homePath = "/o/bench"

// browser is an HTTP client with the owner's cookie. It draws nothing.
type browser struct {
	client *http.Client
	url    string
}

func (p *plane) signIn(ctx context.Context) (*browser, error) {
	path, err := p.server.SignInLink(ctx, people.LinkFor{OwnerOf: "bench"}) // only a path, since the plane is told no URL
	if err != nil {
		return nil, err
	}
	jar, _ := cookiejar.New(nil) // it never fails
	b := &browser{&http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, p.owner.URL}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.url+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := b.client.Do(request)
	if err != nil {
		return nil, err
	}
	return b, response.Body.Close()
}

// get returns the body of a 200, to a request with one header.
func (b *browser) get(ctx context.Context, path, header, value string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.url+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set(header, value)
	response, err := b.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s answered %s", path, response.Status)
	}
	return response.Body, nil
}

// read returns the bytes as they were served.
func (b *browser) read(ctx context.Context, path, encoding string) ([]byte, error) {
	body, err := b.get(ctx, path, "Accept-Encoding", encoding)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// expect loads a page, which must show a text.
func (b *browser) expect(ctx context.Context, path, text string) error {
	page, err := b.read(ctx, path, "identity")
	if err == nil && !bytes.Contains(page, []byte(text)) {
		return fmt.Errorf("%s does not show %q", path, text)
	}
	return err
}
