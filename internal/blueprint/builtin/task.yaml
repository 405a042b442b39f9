name: task
description: Do a task with the Project's connected tools, and report.
actions: {ask: allow, tools: allow}
steps:
  work:
    agent:
      read_only: true
      model: strong
      effort: medium
      instructions: prompts/task.md
