package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxBatchBytes holds about 2,500 objects. git-lfs asks for 100 at a time.
const maxBatchBytes = 256 << 10

type gitReadKind int

const (
	notGit gitReadKind = iota
	advertisement
	uploadPack
	lfsBatch
	lfsObject
)

// gitRead is one of the requests by which git and git-lfs fetch.
type gitRead struct {
	kind       gitReadKind
	repository string // the path before the endpoint
}

// gitPath has only characters that every server reads the same way.
var gitPath = regexp.MustCompile(`^((?:/[\w.~+-]+)+?)/(info/refs|git-upload-pack|info/lfs/objects/(?:batch|[0-9a-f]{64})|gitlab-lfs/objects/[0-9a-f]{64})$`)

// parseGitRead accepts only what the real clients send. Anything that a server might route
// elsewhere, by an escape, a dot segment, a parameter or a form, is not git.
func parseGitRead(r *http.Request) gitRead {
	match := gitPath.FindStringSubmatch(r.URL.EscapedPath())
	if match == nil || path.Clean(match[0]) != match[0] {
		return gitRead{}
	}
	gets := r.Method == http.MethodGet || r.Method == http.MethodHead
	posts := func(want string) bool {
		got, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		return r.Method == http.MethodPost && got == want && len(r.Header["Content-Type"]) == 1
	}
	var kind gitReadKind
	var ok bool
	query := ""
	switch match[2] {
	case "info/refs":
		kind, ok, query = advertisement, gets, "service=git-upload-pack"
	case "git-upload-pack":
		kind, ok = uploadPack, posts("application/x-git-upload-pack-request")
	case "info/lfs/objects/batch":
		kind, ok = lfsBatch, posts("application/vnd.git-lfs+json")
	default:
		kind, ok = lfsObject, gets
	}
	if !ok || r.URL.RawQuery != query {
		return gitRead{}
	}
	return gitRead{kind, match[1]}
}

func pushes(r *http.Request) bool {
	receives := func(service string) bool { return strings.EqualFold(service, "git-receive-pack") }
	return receives(path.Base(r.URL.Path)) || slices.ContainsFunc(parameters(r.URL.RawQuery)["service"], receives)
}

// admitBatch lets only a download through. It writes the body afresh, since parsers disagree on
// which of two keys counts.
func admitBatch(r *http.Request) refusal {
	var batch struct {
		Operation string          `json:"operation"`
		Transfers json.RawMessage `json:"transfers,omitempty"`
		Ref       json.RawMessage `json:"ref,omitempty"`
		Objects   json.RawMessage `json:"objects,omitempty"`
		HashAlgo  json.RawMessage `json:"hash_algo,omitempty"`
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBatchBytes+1))
	switch {
	case len(body) > maxBatchBytes:
		return refusal(fmt.Sprintf("the LFS batch request is larger than %d KiB: lower lfs.transfer.batchSize", maxBatchBytes>>10))
	case err != nil || json.Unmarshal(body, &batch) != nil:
		return "the LFS batch request is not JSON"
	case batch.Operation != "download":
		return forgeWrite
	}
	body, _ = json.Marshal(batch) // it has just been parsed
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	r.Header.Del("Content-Encoding")
	return ""
}
