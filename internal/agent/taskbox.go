package agent

import _ "embed"

var (
	//go:embed prompts/taskbox.md
	taskboxPrompt string
	//go:embed prompts/taskbox-compact.md
	taskboxCompactPrompt string
	//go:embed prompts/taskbox-handover.md
	taskboxHandoverPrompt string
)

// wording is what the model is told differently where there is no repository and no sandbox.
type wording struct{ system, compact, handover, resumed, buildOn string }

func (b Brief) wording() wording {
	if b.Taskbox {
		return wording{taskboxPrompt, taskboxCompactPrompt, taskboxHandoverPrompt, "This step was held up, and has resumed.", "What earlier Runs did stays done."}
	}
	return wording{systemPrompt + "\n" + b.rolePrompt(), compactPrompt, handoverPrompt, resumedNote, "Build on what is already on the branch."}
}

// sandboxTools names those that the agent has. In a taskbox, it can only read what was attached.
func (b Brief) sandboxTools() []string {
	switch {
	case !b.Taskbox:
		return []string{shellTool, readTool, editTool, writeTool}
	case len(b.Attachments) > 0:
		return []string{readTool}
	}
	return nil
}
