package lfs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	batchSize    = 100 // the most that GitHub takes
	maxAnswer    = 4 << 20
	maxTransfers = 8
	mediaType    = "application/vnd.git-lfs+json"
)

// Remote is where a repository keeps its content.
type Remote interface {
	// Download gets all that it can, and returns why it could not get the rest.
	Download(ctx context.Context, wanted []Pointer, to Dir) error
	// Upload sends what the remote lacks, for a push to ref.
	Upload(ctx context.Context, ref string, objects []Pointer, from Dir) error
}

// Server speaks the batch API.
type Server struct {
	Endpoint *url.URL
	// Basic is the encoded credential, or empty. It is sent to Endpoint's origin alone.
	Basic     string
	Transport http.RoundTripper // checks the address of every request
}

// batch is a question to the server. It names no transfer adapter, which means the basic one.
type batch struct {
	Operation string    `json:"operation"`
	Ref       gitRef    `json:"ref,omitzero"`
	Objects   []Pointer `json:"objects"`
}

type gitRef struct {
	Name string `json:"name"`
}

// action is a request that the server asks for.
type action struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header"`
}

// verdict is the server's answer about one object.
type verdict struct {
	OID     string `json:"oid"`
	Actions struct {
		Download *action `json:"download"`
		Upload   *action `json:"upload"`
		Verify   *action `json:"verify"`
	} `json:"actions"`
	Error *struct {
		Message string `json:"message"`
	} `json:"error"`
}

// Download implements Remote.
func (s Server) Download(ctx context.Context, wanted []Pointer, to Dir) error {
	wanted = slices.DeleteFunc(slices.Clone(wanted), to.Has)
	return s.each(ctx, batch{Operation: "download", Objects: wanted}, func(ctx context.Context, p Pointer, v verdict) error {
		if v.Actions.Download == nil {
			return errors.New("the server offers no download")
		}
		return s.do(ctx, http.MethodGet, *v.Actions.Download, nil, func(content io.Reader) error { return to.Put(p, content) })
	})
}

// Upload implements Remote.
func (s Server) Upload(ctx context.Context, ref string, objects []Pointer, from Dir) error {
	return s.each(ctx, batch{Operation: "upload", Ref: gitRef{ref}, Objects: objects}, func(ctx context.Context, p Pointer, v verdict) error {
		if v.Actions.Upload == nil {
			return nil
		}
		file, err := os.Open(from.File(p))
		if err != nil {
			return err
		}
		defer file.Close()
		if err := s.do(ctx, http.MethodPut, *v.Actions.Upload, io.NewSectionReader(file, 0, p.Size), nil); err != nil || v.Actions.Verify == nil {
			return err
		}
		return post(ctx, s, *v.Actions.Verify, p, nil)
	})
}

// each asks about the objects and transfers each. Only a failure that may pass stops the others.
func (s Server) each(ctx context.Context, all batch, transfer func(context.Context, Pointer, verdict) error) error {
	var first error
	for objects := range slices.Chunk(all.Objects, batchSize) {
		verdicts, err := s.ask(ctx, batch{all.Operation, all.Ref, objects})
		if err != nil {
			return err
		}
		failures := make([]error, len(objects))
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(maxTransfers)
		for i, p := range objects {
			group.Go(func() error {
				switch at := slices.IndexFunc(verdicts, func(v verdict) bool { return v.OID == p.OID }); {
				case at < 0:
					failures[i] = errors.New("the server left an object out of its answer")
				case verdicts[at].Error != nil:
					failures[i] = fmt.Errorf("the server says: %s", verdicts[at].Error.Message)
				default:
					failures[i] = transfer(ctx, p, verdicts[at])
				}
				if errors.Is(failures[i], ErrTransient) {
					return failures[i]
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		first = cmp.Or(first, cmp.Or(failures...))
	}
	return first
}

func (s Server) ask(ctx context.Context, question batch) ([]verdict, error) {
	var answer struct {
		Objects []verdict `json:"objects"`
	}
	err := post(ctx, s, action{Href: s.Endpoint.JoinPath("objects/batch").String()}, question, func(body io.Reader) error {
		if err := json.NewDecoder(io.LimitReader(body, maxAnswer)).Decode(&answer); err != nil {
			return fmt.Errorf("the server's answer cannot be read: %w", err)
		}
		return nil
	})
	return answer.Objects, err
}

func post[T any](ctx context.Context, s Server, to action, message T, read func(io.Reader) error) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return s.do(ctx, http.MethodPost, to, io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body))), read)
}
