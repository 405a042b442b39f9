package forgetest

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// A request is one that has passed the checks common to all routes. Routes run with g.mu held.
type request struct {
	*http.Request
	header http.Header // of the response
	who    access
	repo   *repository // nil on a route without one
}

// A reply's body is sent as JSON.
type reply struct {
	status int
	body   any
}

type problem struct {
	Message          string       `json:"message"`
	Errors           []fieldError `json:"errors,omitempty"`
	DocumentationURL string       `json:"documentation_url"`
}

type fieldError struct {
	Resource string `json:"resource"`
	Field    string `json:"field,omitempty"`
	Code     string `json:"code"`
	Message  string `json:"message,omitempty"`
}

type userJSON struct {
	Login string `json:"login"`
}

type repositoryJSON struct {
	ID            int      `json:"id"`
	Name          string   `json:"name"`
	FullName      string   `json:"full_name"`
	Owner         userJSON `json:"owner"`
	Private       bool     `json:"private"`
	DefaultBranch string   `json:"default_branch"`
}

func refuse(status int, message string, errs ...fieldError) reply {
	return reply{status, problem{message, errs, "https://docs.github.com/rest"}}
}

var notFound = refuse(http.StatusNotFound, "Not Found")

func (g *GitHub) api() http.Handler {
	mux := http.NewServeMux()
	for pattern, route := range map[string]func(request) reply{
		"/":                         func(request) reply { return notFound },
		"GET /repos/{owner}/{repo}": func(r request) reply { return reply{http.StatusOK, g.repositoryJSON(r.repo)} },

		"GET /repos/{owner}/{repo}/pulls":            g.listPulls,
		"POST /repos/{owner}/{repo}/pulls":           g.createPull,
		"GET /repos/{owner}/{repo}/pulls/{number}":   g.getPull,
		"PATCH /repos/{owner}/{repo}/pulls/{number}": g.editPull,

		"GET /repos/{owner}/{repo}/git/ref/{ref...}": g.withCommits(g.getRef),
		"GET /repos/{owner}/{repo}/git/trees/{sha}":  g.withCommits(g.getTree),
		"GET /repos/{owner}/{repo}/git/blobs/{sha}":  g.withCommits(g.getBlob),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			answer := g.answer(request{Request: r, header: w.Header()}, route)
			w.Header().Set("Content-Type", "application/json; charset=utf-8")
			w.WriteHeader(answer.status)
			_ = json.NewEncoder(w).Encode(answer.body) // the client may have gone
		})
	}
	return mux
}

func (g *GitHub) answer(r request, route func(request) reply) reply {
	g.mu.Lock()
	defer g.mu.Unlock()
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	r.who = g.access(token)
	r.repo = g.visibleLocked(r.PathValue("owner"), r.PathValue("repo"), r.who)
	switch {
	case r.UserAgent() == "":
		return refuse(http.StatusForbidden, "Request forbidden by administrative rules. Please make sure your request has a User-Agent header.")
	case r.who == badToken || scheme != "" && !strings.EqualFold(scheme, "bearer") && !strings.EqualFold(scheme, "token"):
		return refuse(http.StatusUnauthorized, "Bad credentials")
	case g.limit != nil:
		return g.limit.refuse(r.header)
	case r.repo == nil:
		return notFound
	case r.Method != http.MethodGet && r.who == anonymous:
		return refuse(http.StatusUnauthorized, "Requires authentication")
	case r.Method != http.MethodGet && r.who != writer:
		return refuse(http.StatusForbidden, "Resource not accessible by personal access token")
	}
	return route(r)
}

func (l RateLimit) refuse(header http.Header) reply {
	if l.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(l.RetryAfter.Seconds())))
	}
	if l.Reset.IsZero() {
		header.Set("X-Ratelimit-Remaining", "4000")
		return refuse(l.Status, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.")
	}
	header.Set("X-Ratelimit-Remaining", "0")
	header.Set("X-Ratelimit-Reset", strconv.FormatInt(l.Reset.Unix(), 10))
	return refuse(l.Status, "API rate limit exceeded for user ID 1.")
}

func (g *GitHub) repositoryJSON(repo *repository) repositoryJSON {
	return repositoryJSON{repo.id, repo.name, g.User + "/" + repo.name, userJSON{g.User}, repo.private, defaultBranch}
}
