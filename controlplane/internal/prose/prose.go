// Package prose has the pieces that descriptions, Reviews and answers on a forge share.
package prose

import (
	"fmt"
	"strings"

	"github.com/devboxes/devboxes/controlplane/forge"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Clip returns text that Postgres and protobuf both accept, with an ellipsis for what passes limit bytes.
func Clip(text string, limit int) string {
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\ufffd"), "\ufffd")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

var destination = strings.NewReplacer("<", "%3C", ">", "%3E", `\`, "%5C", "\n", "", "\r", "")

// Link returns a Markdown link. Its label is Markdown already.
func Link(label, url string) string { return "[" + label + "](<" + destination.Replace(url) + ">)" }

// Place names a file and, unless it is 0, a line. It is empty with no file.
func Place(path string, line int) string {
	if path != "" && line > 0 {
		path = fmt.Sprintf("%s:%d", path, line)
	}
	return forge.Code(path)
}

var severities = map[v1.Severity]string{
	v1.Severity_SEVERITY_MINOR:    "**Minor**",
	v1.Severity_SEVERITY_MAJOR:    "**Major**",
	v1.Severity_SEVERITY_CRITICAL: "**Critical**",
}

// Heading is one line of Markdown with a Finding's severity, id and place.
func Heading(finding *v1.Finding) string {
	heading := severities[finding.GetSeverity()] + " " + forge.Code(Clip(finding.GetId(), 20))
	if place := Place(Clip(finding.GetPath(), 500), int(finding.GetLine())); place != "" {
		heading += " in " + place
	}
	return strings.TrimSpace(heading)
}
