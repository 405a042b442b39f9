package forgetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/devboxes/devboxes/controlplane/forge"
)

const (
	maxTitle, maxBody        = 256, 65_536
	defaultPage, largestPage = 30, 100
)

type pullJSON struct {
	Number   int64      `json:"number"`
	HTMLURL  string     `json:"html_url"`
	State    string     `json:"state"`
	Draft    bool       `json:"draft"`
	Title    string     `json:"title"`
	Body     string     `json:"body"`
	Head     branchJSON `json:"head"`
	Base     branchJSON `json:"base"`
	MergedAt *time.Time `json:"merged_at"`
	Merged   *bool      `json:"merged,omitempty"` // absent from lists
}

type branchJSON struct {
	Label string         `json:"label"`
	Ref   string         `json:"ref"`
	Repo  repositoryJSON `json:"repo"`
}

func (g *GitHub) pullJSON(repo *repository, pull *PullRequest) pullJSON {
	branch := func(name string) branchJSON { return branchJSON{g.User + ":" + name, name, g.repositoryJSON(repo)} }
	out := pullJSON{
		Number: pull.Number, HTMLURL: pull.URL, State: string(pull.State), Draft: pull.Draft, Title: pull.Title, Body: pull.Body,
		Head: branch(pull.Head), Base: branch(pull.Base), Merged: new(pull.State == forge.Merged),
	}
	if *out.Merged {
		out.State, out.MergedAt = "closed", new(time.Now().UTC().Truncate(time.Second))
	}
	return out
}

func (g *GitHub) listPulls(r request) reply {
	query := r.URL.Query()
	state, base := cmp.Or(query.Get("state"), "open"), query.Get("base")
	owner, head, byHead := strings.Cut(query.Get("head"), ":") // with no owner, GitHub ignores the filter
	found := []pullJSON{}
	for _, pull := range slices.Backward(r.repo.pulls) {
		out := g.pullJSON(r.repo, pull)
		out.Merged = nil
		if (state == "all" || state == out.State) && (base == "" || base == pull.Base) &&
			(!byHead || strings.EqualFold(owner, g.User) && head == pull.Head) {
			found = append(found, out)
		}
	}
	size, _ := strconv.Atoi(query.Get("per_page"))
	page, _ := strconv.Atoi(query.Get("page"))
	size, page = min(cmp.Or(max(size, 0), defaultPage), largestPage), max(page, 1)
	if page*size < len(found) {
		query.Set("page", strconv.Itoa(page+1))
		r.header.Set("Link", fmt.Sprintf(`<%s/api/v3%s?%s>; rel="next"`, g.URL, r.URL.Path, query.Encode()))
	}
	return reply{http.StatusOK, found[min((page-1)*size, len(found)):min(page*size, len(found))]}
}

func (g *GitHub) createPull(r request) reply {
	var in struct {
		Title, Body, Head, Base string
		Draft                   bool
	}
	if json.NewDecoder(r.Body).Decode(&in) != nil {
		return refuse(http.StatusBadRequest, "Problems parsing JSON")
	}
	number := int64(len(r.repo.pulls) + 1)
	pull := &PullRequest{
		PullRequest: forge.PullRequest{
			Number: number, URL: fmt.Sprintf("%s/%s/%s/pull/%d", g.URL, g.User, r.repo.name, number), State: forge.Open, Draft: in.Draft,
		},
		Head: strings.TrimPrefix(in.Head, g.User+":"), Base: in.Base, Title: in.Title, Body: in.Body,
	}
	if pull.Draft && r.repo.private && g.refuseDrafts {
		return refuse(http.StatusUnprocessableEntity, "Draft pull requests are not supported in this repository.")
	}
	if fault := cmp.Or(checkText(pull), g.checkBranches(r.repo, pull)); fault != nil {
		return invalid(*fault)
	}
	r.repo.pulls = append(r.repo.pulls, pull)
	return reply{http.StatusCreated, g.pullJSON(r.repo, pull)}
}

func (g *GitHub) getPull(r request) reply {
	number, _ := strconv.ParseInt(r.PathValue("number"), 10, 64)
	if pull := r.repo.pull(number); pull != nil {
		return reply{http.StatusOK, g.pullJSON(r.repo, pull)}
	}
	return notFound
}

func (g *GitHub) editPull(r request) reply {
	number, _ := strconv.ParseInt(r.PathValue("number"), 10, 64)
	pull := r.repo.pull(number)
	if pull == nil {
		return notFound
	}
	edited := *pull
	in := struct {
		Title, Body *string
		State       *forge.State
	}{&edited.Title, &edited.Body, &edited.State}
	if json.NewDecoder(r.Body).Decode(&in) != nil {
		return refuse(http.StatusBadRequest, "Problems parsing JSON")
	}
	if edited.State != pull.State && (pull.State == forge.Merged || edited.State != forge.Open && edited.State != forge.Closed) {
		return invalid(fieldError{Field: "state", Code: "invalid"})
	}
	if fault := checkText(&edited); fault != nil {
		return invalid(*fault)
	}
	*pull = edited
	return reply{http.StatusOK, g.pullJSON(r.repo, pull)}
}

func invalid(fault fieldError) reply {
	fault.Resource = "PullRequest"
	return refuse(http.StatusUnprocessableEntity, "Validation Failed", fault)
}

func custom(format string, args ...any) *fieldError {
	return &fieldError{Code: "custom", Message: fmt.Sprintf(format, args...)}
}

func checkText(pull *PullRequest) *fieldError {
	switch {
	case strings.TrimSpace(pull.Title) == "":
		return &fieldError{Field: "title", Code: "missing_field"}
	case utf8.RuneCountInString(pull.Title) > maxTitle:
		return custom("title is too long (maximum is %d characters)", maxTitle)
	case utf8.RuneCountInString(pull.Body) > maxBody:
		return custom("body is too long (maximum is %d characters)", maxBody)
	}
	return nil
}

func (g *GitHub) checkBranches(repo *repository, pull *PullRequest) *fieldError {
	base, head := g.tip(repo, pull.Base), g.tip(repo, pull.Head)
	switch {
	case base == "":
		return &fieldError{Field: "base", Code: "invalid"}
	case head == "":
		return &fieldError{Field: "head", Code: "invalid"}
	case slices.ContainsFunc(repo.pulls, func(p *PullRequest) bool { return p.State == forge.Open && p.Head == pull.Head && p.Base == pull.Base }):
		return custom("A pull request already exists for %s:%s.", g.User, pull.Head)
	}
	switch common, _ := g.git(repo, "", "merge-base", base, head); common {
	case "":
		return custom("The %s branch has no history in common with %s", pull.Head, pull.Base)
	case head:
		return custom("No commits between %s and %s", pull.Base, pull.Head)
	}
	return nil
}
