name: workspace-check
description: Set the Workspace up afresh and run the Project's tests on the base commit, with no model.
steps:
  setup:
    # Each command of setup has its own hour, as in any Run, and this must not come first.
    command: {workspace: setup, timeout: 24h}
    next: test
  test:
    command: {workspace: test, gate: true}
