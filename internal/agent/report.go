package agent

import "github.com/devboxes/devboxes/internal/blueprint"

// Report is how the model ended its step. Any of the three texts may be empty.
type Report struct {
	// Outcome is one of the Brief's, or blueprint.Failed.
	Outcome blueprint.Outcome
	// Results are in the Brief's order. All are there, unless the Outcome is blueprint.Failed.
	Results []Value
	// Title is one line, for the pull request. A read-only step has neither it nor a CommitMessage.
	Title string
	// Summary is Markdown: the whole change on the branch, or else the answer.
	Summary string
	// CommitMessage is for what the step left uncommitted.
	CommitMessage string
	// Findings are a Review's, the gravest first.
	Findings []Finding
	// Answers has one for each of the Brief's Owed, unless the Outcome is blueprint.Failed.
	Answers []Answer
}

// Finding is a problem in a change.
type Finding struct {
	// Repository is one of the Brief's, and Path is relative to it. Path and Line may be unset.
	Repository, Path string
	Line             int
	Severity         Severity
	Text             string
}

// Severity says how much a Finding matters. Any but Minor makes a Review's outcome blueprint.Changes.
type Severity int

// The severities.
const (
	Minor Severity = iota + 1
	Major
	Critical
)

// Answer is what the agent did about a Point.
type Answer struct {
	ID    string
	Fixed bool
	Text  string
}

// Value is a result of a step: a Text or a List, as its Blueprint declares.
type Value struct {
	Name string
	Text string
	List []string
}
