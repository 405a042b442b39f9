package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/sync/errgroup"
)

// pageRounds is how often a page is loaded, with the warm-up.
const pageRounds = 5*rounds + 1

func (p *plane) console(ctx context.Context) ([]figure, error) {
	b, err := p.signIn(ctx)
	if err != nil {
		return nil, err
	}
	var figures []figure
	for _, take := range []func(context.Context, *browser) ([]figure, error){assets, p.home, p.session} {
		more, err := take(ctx, b)
		if err != nil {
			return nil, err
		}
		figures = append(figures, more...)
	}
	return figures, nil
}

// assets weighs whatever Home links to.
func assets(ctx context.Context, b *browser) ([]figure, error) {
	page, err := b.read(ctx, homePath, "identity")
	if err != nil {
		return nil, err
	}
	root, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		return nil, err
	}
	files, sizes := 0, map[string]int{}
	for node := range root.Descendants() {
		address := attribute(node, "src")
		if attribute(node, "rel") == "stylesheet" {
			address = attribute(node, "href")
		}
		if address == "" {
			continue
		}
		files++
		for _, encoding := range []string{"gzip", "identity"} {
			body, err := b.read(ctx, address, encoding)
			if err != nil {
				return nil, err
			}
			sizes[encoding] += len(body)
		}
	}
	if files == 0 {
		return nil, errors.New("the page links to no script or style")
	}
	return []figure{{
		name: "The console's script and style", measured: fmt.Sprintf("%.1f KB, in %d files", float64(sizes["gzip"])/1000, files),
		baseline: fmt.Sprintf("uncompressed %.1f KB", float64(sizes["identity"])/1000), target: "under 100 KB", met: sizes["gzip"] < 100_000,
	}}, nil
}

func attribute(node *html.Node, name string) string {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func (p *plane) home(ctx context.Context, b *browser) ([]figure, error) {
	var medians []time.Duration
	held := 0
	for _, size := range []int{1000, 100_000} {
		if err := p.fill(ctx, held, size); err != nil {
			return nil, err
		}
		held = size
		var times samples
		for range pageRounds {
			if err := times.time(func() error { return b.expect(ctx, homePath, fmt.Sprint("API-", size)) }); err != nil {
				return nil, err
			}
		}
		medians = append(medians, times.median())
	}
	return []figure{{
		name: "Home, with 100,000 Sessions", measured: ms(medians[1]),
		baseline: "1,000 Sessions " + ms(medians[0]), target: "under 30 ms", met: medians[1] < 30*time.Millisecond,
	}}, nil
}

// session opens Sessions that are still running, since those read the end of their log too.
func (p *plane) session(ctx context.Context, b *browser) ([]figure, error) {
	runner, err := p.playRunner(ctx)
	if err != nil {
		return nil, err
	}
	logs := []struct {
		name          string
		events, steps int
		run           *playedRun
		times         samples
	}{
		{events: 100, steps: 10},
		{name: "Opening a Session of 100,000 events", events: 100_000, steps: 10},
		{name: "  in 100 steps", events: 100_000, steps: 100},
	}
	for i, log := range logs {
		if logs[i].run, err = runner.work(ctx, log.events, log.steps); err != nil {
			return nil, err
		}
	}
	if _, err := p.sql.Exec(ctx, "VACUUM ANALYZE events"); err != nil {
		return nil, err
	}
	for range pageRounds {
		for i, log := range logs {
			if err := logs[i].times.time(func() error { return b.expect(ctx, log.run.path(), lastLine) }); err != nil {
				return nil, err
			}
		}
	}
	var figures []figure
	short := logs[0].times.median()
	for _, log := range logs[1:] {
		long := log.times.median()
		figures = append(figures, figure{
			name: log.name, measured: fmt.Sprintf("%s, %.2fx", ms(long), long.Seconds()/short.Seconds()),
			baseline: "100 events in 10 steps " + ms(short), target: "at most 2x", met: long <= 2*short,
		})
	}
	live, err := delivery(ctx, b, logs[1].run)
	return append(figures, live), err
}

// delivery runs from the start of a Runner's append until the line is read from the page's stream.
// What a browser then takes to draw it is not in the figure.
func delivery(ctx context.Context, b *browser, run *playedRun) (figure, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	stream, err := b.get(ctx, run.path()+"/stream", "Accept", "text/event-stream")
	if err != nil {
		return figure{}, err
	}
	defer stream.Close()
	lines := bufio.NewReader(stream)
	var arrivals, appends samples
	for range pageRounds {
		text := rand.Text()
		var sending errgroup.Group
		err := arrivals.time(func() error {
			sending.Go(func() error { return appends.time(func() error { return run.append(ctx, printed(text)) }) })
			for {
				if line, err := lines.ReadString('\n'); err != nil || strings.Contains(line, text) {
					return err
				}
			}
		})
		if err := errors.Join(err, sending.Wait()); err != nil {
			return figure{}, err
		}
	}
	return figure{
		name: "An event to the page's stream, at an HTTP client", measured: ms(arrivals.median()),
		baseline: "the Runner's append alone " + ms(appends.median()), target: "within 100 ms", met: arrivals.median() <= 100*time.Millisecond,
	}, nil
}
