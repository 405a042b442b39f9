package main

import (
	_ "embed"
	"slices"

	"github.com/devboxes/devboxes/internal/operation"
)

//go:embed roles.md
var rolesIntroduction string

func roles(operations []operation.Operation) string {
	p := newPage(rolesIntroduction)
	tick := map[bool]string{true: "yes"}
	for _, group := range []struct{ who, heading, about string }{
		{"viewer", "viewer", ""},
		{"member", "member", "All that a viewer may, and:"},
		{"admin", "admin", "All that a member may, and:"},
		{"owner", "owner", "All that an admin may, and:"},
		{"signed in", "Anyone who has signed in", "These concern a person and not an Organization, so they need no role and take no token."},
		{"anyone", "Anyone", "These need no credential, since the request holds the proof."},
	} {
		own := slices.DeleteFunc(slices.Clone(operations), func(op operation.Operation) bool { return op.Who() != group.who })
		if len(own) == 0 {
			continue
		}
		p.block("## " + group.heading)
		p.block(group.about)
		p.table("Operation", "Does", "Token", "In Projects")
		for _, op := range own {
			p.row(link("reference.md", op), op.Summary(), tick[op.Delegable()], tick[op.Delegable() && op.GetInProjects()])
		}
	}
	return p.String()
}
