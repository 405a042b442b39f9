package people

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"math/big"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/web"
)

// The endpoints of the device flow, RFC 8628.
const (
	DeviceCodePath  = "/oauth/device"
	DeviceTokenPath = "/oauth/token"
)

const (
	devicePath      = "/device"
	deviceGrantType = "urn:ietf:params:oauth:grant-type:device_code"

	requestLifetime = 15 * time.Minute
	pollSeconds     = 1

	// codeLetters spell no words, and none looks like another. Eight of them hold 34 bits.
	codeLetters = "BCDFGHJKLMNPQRSTVWXZ"
	codeLength  = 8
)

func newUserCode() string {
	code := make([]byte, codeLength)
	for i := range code {
		n, _ := rand.Int(rand.Reader, big.NewInt(int64(len(codeLetters)))) // this reader never fails
		code[i] = codeLetters[n.Int64()]
	}
	return string(code)
}

func showCode(code string) string { return code[:codeLength/2] + "-" + code[codeLength/2:] }

// typedCode forgives letter case, dashes and spaces.
func typedCode(text string) string {
	return strings.Map(func(r rune) rune {
		if r < 'A' || r > 'Z' {
			return -1
		}
		return r
	}, strings.ToUpper(text))
}

// tokenAnswer is a token or an error, as RFC 6749 has them.
type tokenAnswer struct {
	AccessToken string `json:"access_token,omitempty"`
	TokenType   string `json:"token_type,omitempty"`
	ExpiresIn   int64  `json:"expires_in,omitempty"`
	Error       string `json:"error,omitempty"`
}

func writeJSON[T any](w http.ResponseWriter, status int, answer T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // the client has gone
}

func (s *Service) askForDevice(w http.ResponseWriter, r *http.Request) error {
	secret, code, expires := rand.Text(), newUserCode(), time.Now().Add(requestLifetime)
	err := s.Store.CreateDeviceRequest(r.Context(), db.CreateDeviceRequestParams{
		Digest: digest(secret), UserCode: code, Address: access.Inet(r.RemoteAddr), ExpiresAt: expires,
		Name: cmp.Or(oneLine(r.PostFormValue("device_name"), maxNameRunes), "a device"),
	})
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, oauth2.DeviceAuthResponse{
		DeviceCode: secret, UserCode: showCode(code), Expiry: expires, Interval: pollSeconds,
		VerificationURI: s.URL + devicePath, VerificationURIComplete: s.URL + devicePath + "?code=" + showCode(code),
	})
	return nil
}

func (s *Service) pollDevice(w http.ResponseWriter, r *http.Request) error {
	answer, status := tokenAnswer{Error: "unsupported_grant_type"}, http.StatusBadRequest
	if r.PostFormValue("grant_type") == deviceGrantType {
		err := s.Store.InTx(r.Context(), func(tx db.Tx) (err error) {
			answer, err = s.collect(r.Context(), tx, digest(r.PostFormValue("device_code")))
			return err
		})
		if err != nil {
			return err
		}
	}
	if answer.Error == "" {
		status = http.StatusOK
	}
	writeJSON(w, status, answer)
	return nil
}

// collect gives an approved device, once, a sign-in that reaches no further than the browser's did.
func (s *Service) collect(ctx context.Context, tx db.Tx, digest []byte) (tokenAnswer, error) {
	request, err := tx.LockDeviceRequest(ctx, digest)
	switch {
	case db.Missing(err):
		return tokenAnswer{Error: "invalid_grant"}, nil
	case err != nil:
		return tokenAnswer{}, err
	case time.Now().After(request.ExpiresAt):
		return tokenAnswer{Error: "expired_token"}, nil
	case !request.AnsweredBy.Valid:
		return tokenAnswer{Error: "authorization_pending"}, nil
	}
	if err := tx.DeleteDeviceRequest(ctx, digest); err != nil {
		return tokenAnswer{}, err
	}
	browser, err := tx.GetSignIn(ctx, request.AnsweredBy.UUID)
	if db.Missing(err) || !request.Approved {
		return tokenAnswer{Error: "access_denied"}, nil
	} else if err != nil {
		return tokenAnswer{}, err
	}
	expires := time.Now().Add(deviceLifetime)
	if browser.OnlyIn.Valid {
		expires = browser.ExpiresAt
	}
	issued, err := s.issue(ctx, tx, db.CreateSignInParams{
		PersonID: browser.PersonID, OnlyIn: browser.OnlyIn, Method: browser.Method,
		Device: true, Name: request.Name, Address: request.Address, ExpiresAt: expires,
	})
	if err != nil {
		return tokenAnswer{}, err
	}
	return tokenAnswer{AccessToken: issued.token, TokenType: "Bearer", ExpiresIn: int64(time.Until(expires).Seconds())}, tx.CopyPasses(ctx, issued.id, browser.ID)
}

// approver returns the browser's sign-in, or nil once it has sent the browser to get one.
func (s *Service) approver(w http.ResponseWriter, r *http.Request) (*db.GetSignInRow, error) {
	me, err := s.visitor(r)
	switch {
	case err != nil:
		return nil, err
	case me == nil:
		http.Redirect(w, r, withNext(web.SignInPath, r.URL.RequestURI()), http.StatusSeeOther)
	case me.Device: // or a stolen one could renew itself for ever
		return nil, refuse.Denied("One device cannot sign in another. Sign in to this browser first.")
	}
	return me, nil
}

func errNoCode() error {
	return refuse.NotFound("No device is waiting with that code. Check it, or run `devboxes login` again.")
}

func (s *Service) showDevice(w http.ResponseWriter, r *http.Request) error {
	me, err := s.approver(w, r)
	if me == nil {
		return err
	}
	if r.FormValue("code") == "" {
		web.Render(w, r, http.StatusOK, web.EnterCode())
		return nil
	}
	request, err := s.Store.GetDeviceRequest(r.Context(), typedCode(r.FormValue("code")))
	if db.Missing(err) {
		return errNoCode()
	} else if err != nil {
		return err
	}
	web.Render(w, r, http.StatusOK, web.ConfirmDevice(web.Device{
		Code: showCode(request.UserCode), Name: request.Name, Address: ipOf(request.Address), Who: label(me), OnlyIn: me.OnlyInName,
	}))
	return nil
}

func (s *Service) answerDevice(w http.ResponseWriter, r *http.Request) error {
	me, err := s.approver(w, r)
	if me == nil {
		return err
	}
	approved := r.PostFormValue("answer") == "approve"
	if answered, err := s.Store.AnswerDeviceRequest(r.Context(), typedCode(r.PostFormValue("code")), some(me.ID), approved); err != nil || answered == 0 {
		return cmp.Or(err, errNoCode())
	}
	page := web.Notice("Denied", "The device was not signed in.")
	if approved {
		page = web.Notice("Approved", "You can close this page, and go back to your terminal.")
	}
	web.Render(w, r, http.StatusOK, page)
	return nil
}
