package model

import (
	"context"
	"net/http"
	"time"
)

const tryLimit = 10 * time.Second

// Rejects reports whether an endpoint says that a key is not valid. It asks for the list of models,
// which is free. Any other outcome proves nothing: a gateway may have no list, a key may be for calls
// alone, and the address may be one that only Runners reach.
func Rejects(ctx context.Context, via http.RoundTripper, api API, address, key string) bool {
	base, err := BaseURL(api, address)
	if err != nil {
		return false
	}
	path, header := "/models", http.Header{"Authorization": {"Bearer " + key}}
	if api == Messages {
		path, header = "/v1/models", http.Header{"X-Api-Key": {key}, "Anthropic-Version": {"2023-06-01"}}
	}
	ctx, cancel := context.WithTimeout(ctx, tryLimit)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path, nil)
	if err != nil || key == "" {
		return false
	}
	req.Header = header
	res, err := via.RoundTrip(req) // and so follows no redirect with the key
	if err != nil {
		return false
	}
	defer res.Body.Close()
	return res.StatusCode == http.StatusUnauthorized
}
