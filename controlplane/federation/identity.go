package federation

import (
	"crypto/sha256"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/internal/giturl"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// maxAge bounds how long a spent identity is remembered, whatever expiry its issuer gave it.
const maxAge = 24 * time.Hour

// identity is what a job's OIDC token claims.
type identity struct {
	jwt.RegisteredClaims
	gitHubClaims
	gitLabClaims
	Environment string `json:"environment"`
}

type gitHubClaims struct {
	Repository   string `json:"repository"`
	RepositoryID string `json:"repository_id"`
	Ref          string `json:"ref"`
	EventName    string `json:"event_name"`
	WorkflowRef  string `json:"workflow_ref"` // OWNER/NAME/FILE@REF
	RunID        string `json:"run_id"`
}

type gitLabClaims struct {
	ProjectPath    string `json:"project_path"`
	ProjectID      string `json:"project_id"`
	RefPath        string `json:"ref_path"`
	PipelineSource string `json:"pipeline_source"`
	ConfigRef      string `json:"ci_config_ref_uri"` // HOST/PATH//FILE@REF
	PipelineID     string `json:"pipeline_id"`
}

// job is an identity in words that both systems share.
type job struct {
	system                                             v1.CiSystem
	repositoryID                                       int64
	repository, ref, environment, workflow, event, run string
}

func (i identity) job() job {
	j := job{
		system: v1.CiSystem_CI_SYSTEM_GITHUB, repository: i.Repository, ref: i.Ref, environment: i.Environment, event: i.EventName, run: i.RunID,
		workflow: fileIn(i.WorkflowRef, i.Repository+"/"),
	}
	id := i.RepositoryID
	if i.ProjectID != "" {
		_, config, _ := strings.Cut(i.ConfigRef, "/")
		id, j = i.ProjectID, job{
			system: v1.CiSystem_CI_SYSTEM_GITLAB, repository: i.ProjectPath, ref: i.RefPath, environment: i.Environment, event: i.PipelineSource, run: i.PipelineID,
			workflow: fileIn(config, i.ProjectPath+"//"),
		}
	}
	j.repositoryID, _ = strconv.ParseInt(id, 10, 64) // no federation has the number 0
	return j
}

// fileIn returns the file that follows a repository's name in a reference, or "" if it is another repository's.
func fileIn(reference, repository string) string {
	located, _, _ := strings.Cut(reference, "@refs/")
	if file, ours := strings.CutPrefix(located, repository); ours {
		return file
	}
	return ""
}

// readIdentity reads a token that is not yet verified, and returns the Organization that it is meant
// for. Its refusals follow from the token alone, so they tell a stranger nothing.
func readIdentity(token, controlPlane string) (i identity, organization string, err error) {
	_, _, err = jwt.NewParser().ParseUnverified(token, &i)
	switch {
	case err != nil, i.ID == "", i.ExpiresAt == nil, i.IssuedAt == nil:
		return i, "", refuse.Invalid("that is not a CI job's identity token, which is a JWT with the claims jti, iat and exp")
	case i.ExpiresAt.Before(time.Now()):
		return i, "", refuse.Denied("the identity token expired at %s; exchange it as the job starts", i.ExpiresAt.UTC().Format(time.RFC3339))
	case time.Since(i.IssuedAt.Time).Abs() > maxAge:
		return i, "", refuse.Denied("the identity token was not issued within a day of now; exchange it as the job starts")
	}
	// One for several audiences could be brought here by any of the others.
	if len(i.Audience) == 1 {
		if audience, err := giturl.ParseBase(i.Audience[0]); err == nil {
			if name := path.Base(audience.Path); audience.String() == v1.Audience(controlPlane, name) {
				return i, name, nil
			}
		}
	}
	return i, "", refuse.Denied("the identity token's audience is %.300q; ask for %s alone", strings.Join(i.Audience, " "), v1.Audience(controlPlane, "NAME"))
}

// digest names the token however it is encoded.
func (i identity) digest() []byte {
	sum := sha256.Sum256([]byte(i.Issuer + " " + i.ID))
	return sum[:]
}

// usableUntil is when readIdentity starts to refuse it.
func (i identity) usableUntil() time.Time {
	return i.IssuedAt.Add(min(i.ExpiresAt.Sub(i.IssuedAt.Time), maxAge))
}
