package home

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/devboxes/devboxes/internal/giturl"
)

const signInFile = "sign-in.json"

// ErrSignedOut means that neither the environment nor the folder names a control plane.
var ErrSignedOut = errors.New("not signed in: run `devboxes up`, or set DEVBOXES_URL and DEVBOXES_TOKEN to use your team's control plane")

// SignIn is a control plane and a token for it. Its JSON is a stored format.
type SignIn struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// Organization is the one chosen among a person's several.
	Organization string `json:"organization,omitempty"`
}

// Store replaces the stored sign-in.
func (d Dir) Store(signIn SignIn) error { return WriteJSON(d.Path(signInFile), signIn) }

// Stored returns the stored sign-in, which is empty if there is none.
func (d Dir) Stored() (SignIn, error) {
	var stored SignIn
	if err := ReadJSON(d.Path(signInFile), &stored); err != nil {
		return SignIn{}, fmt.Errorf("%w; run `devboxes up` to sign in again", err)
	}
	if stored.URL == "" {
		return SignIn{}, nil
	}
	url, err := giturl.ParseBase(stored.URL)
	if err != nil {
		return SignIn{}, fmt.Errorf("%s: %w", d.Path(signInFile), err)
	}
	return SignIn{url.String(), stored.Token, stored.Organization}, nil
}

// Current returns the stored sign-in as DEVBOXES_URL and DEVBOXES_TOKEN override it. The stored
// token is only ever paired with the stored URL.
func Current(getenv func(string) string) (SignIn, error) {
	given := SignIn{Token: strings.TrimSpace(getenv("DEVBOXES_TOKEN"))}
	if strings.ContainsFunc(given.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return SignIn{}, errors.New("DEVBOXES_TOKEN has a space or a character that no token has: copy it again")
	}
	if text := strings.TrimSpace(getenv("DEVBOXES_URL")); text != "" {
		url, err := giturl.ParseBase(text)
		if err != nil {
			return SignIn{}, fmt.Errorf("DEVBOXES_URL: %w", err)
		}
		given.URL = url.String()
	}
	if given.URL != "" && given.Token != "" {
		return given, nil
	}

	dir, err := Locate(getenv)
	if err != nil {
		return SignIn{}, err
	}
	stored, err := dir.Stored()
	switch {
	case err != nil:
		return SignIn{}, err
	case given.URL != "" && given.URL != stored.URL:
		return SignIn{}, fmt.Errorf("not signed in to %s, which DEVBOXES_URL names: set DEVBOXES_TOKEN too", given.URL)
	case stored.URL == "":
		return SignIn{}, ErrSignedOut
	}
	return SignIn{URL: stored.URL, Token: cmp.Or(given.Token, stored.Token)}, nil
}
