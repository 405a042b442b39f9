name: workspace-check
description: Set the Workspace up afresh and run the Project's tests on the base commit, with no model.
steps:
  setup:
    command: {workspace: setup}
    next: test
  test:
    command: {workspace: test, gate: true}
