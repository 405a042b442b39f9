package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/devboxes/devboxes/internal/testenv"
)

func (r *rig) download(ctx context.Context) (figures []figure, err error) {
	const size = 64_000_000
	all, err := r.timeWays(ctx, size, 1)
	for _, t := range all {
		speed := func(by way) string { return fmt.Sprintf("%.0f MB/s", size/1e6/t.by[by].Seconds()) }
		share := float64(t.by[bare]) / float64(t.by[passed])
		figures = append(figures, figure{
			name: "A download, on " + t.driver, measured: fmt.Sprintf("%s (%.0f%%); with a secret %s", speed(passed), share*100, speed(keyed)),
			baseline: fmt.Sprintf("bare stream %s; direct %s", speed(bare), speed(direct)), target: "at least 70%", met: share >= 0.7,
		})
	}
	return figures, err
}

func (r *rig) request(ctx context.Context) (figures []figure, err error) {
	all, err := r.timeWays(ctx, 1000, 100)
	for _, t := range all {
		added := func(by way) string { return fmt.Sprintf("%.2f ms", (t.by[by]-t.by[direct]).Seconds()*1000) }
		figures = append(figures, figure{
			name: "Added to a request, on " + t.driver, measured: fmt.Sprintf("%s; with a secret %s", added(passed), added(keyed)),
			baseline: fmt.Sprintf("direct takes %.2f ms; bare stream adds %s", t.by[direct].Seconds()*1000, added(bare)),
			target:   "at most 1 ms", met: max(t.by[passed], t.by[keyed])-t.by[direct] <= time.Millisecond,
		})
	}
	return figures, err
}

// downloadMemory is the real Runner's, while a Run fetches with TLS passed through.
func (r *rig) downloadMemory(ctx context.Context) ([]figure, error) {
	client, err := os.ReadFile(r.site.client)
	if err != nil {
		return nil, err
	}
	image, err := r.docker.ImageWith(ctx, testenv.Contents{Files: map[string]string{"/usr/bin/client": string(client), "/etc/site.pem": r.site.root}})
	if err != nil {
		return nil, err
	}
	if _, err := r.Run(ctx, "", "project", "create", "download", "--repo", r.repository, "--image", image, "--allow", r.site.address(openHost)); err != nil {
		return nil, err
	}
	growth, err := r.growth(ctx, "download", "downloaded", func(bytes int) string {
		return `ROOT="$(cat /etc/site.pem)" client ` + r.site.url(openHost, bytes)
	})
	return []figure{growth}, err
}
