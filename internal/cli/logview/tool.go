package logview

import (
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// A folded output keeps its start, which says what it is, and its end, which says how it went.
const (
	foldHead = 2
	foldTail = 3
)

// quietTools have results that tell a reader nothing new, unless they fail.
var quietTools = map[string]bool{"read": true, "edit": true, "write": true, "finish": true, blueprint.Record: true}

func (v *View) toolCalled(call *v1.ToolCalled) {
	v.lane.calls[call.GetId()], v.lastCall = call, call
	if (call.GetTool() == "finish" || call.GetTool() == blueprint.Record) && !v.verbose {
		return // an event of its own says it
	}
	v.call(call)
}

func (v *View) call(call *v1.ToolCalled) {
	name := screen.Line(call.GetTool())
	if name == "shell" {
		name = "$"
	}
	v.command([]screen.Span{screen.Accent.Of("  " + name)}, screen.Plain.Of(" "), call.GetDetail())
}

func (v *View) toolReturned(result *v1.ToolReturned) {
	call := v.lane.calls[result.GetId()]
	delete(v.lane.calls, result.GetId())
	lines := split(result.GetOutput())
	quiet := quietTools[call.GetTool()] || v.label != "" // several agents' output at once would bury what they say
	if len(lines) == 0 || quiet && !result.GetFailed() && !v.verbose {
		return
	}
	if call != nil && call != v.lastCall { // say again whose output this is
		v.lastCall = call
		v.call(call)
	}
	if hidden := len(lines) - foldHead - foldTail; hidden > 1 && !v.verbose {
		fold := "… " + human.Plural(hidden, "more line")
		lines = append(append(lines[:foldHead:foldHead], fold), lines[len(lines)-foldTail:]...)
	}
	bar, show := screen.Faint, v.fitted
	if result.GetFailed() {
		bar = screen.Bad
	}
	if v.verbose {
		show = v.line
	}
	for _, line := range lines {
		show(bar.Of("  │ "), screen.Faint.Of(line))
	}
}

// command prints a heading and its command: cut to one line, or when verbose, whole.
func (v *View) command(heading []screen.Span, separator screen.Span, command string) {
	lines := split(command)
	if len(lines) == 0 {
		v.line(heading...)
		return
	}
	first := separator.Tone.Of(separator.Text + lines[0])
	if v.verbose {
		v.line(append(heading, first)...)
		for _, line := range lines[1:] {
			v.line(separator.Tone.Of("    " + line))
		}
		return
	}
	if len(lines) > 1 {
		first.Text += " …"
	}
	v.fitted(append(heading, first)...)
}
