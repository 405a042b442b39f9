name: quick
description: Make the change, pass the Project's tests, and open a draft pull request.
steps:
  implement:
    agent:
      instructions: |
        Do what was asked, with tests for the behavior that you change.
        If you were asked a question, or find that nothing needs changing, change nothing,
        answer in your summary, and finish with the outcome `answered`.
      outcomes: [done, answered]
    # The limit is here, and not on the tests, so that no attempt is paid for and left untested.
    max_visits: 3
    # An answer skips the tests, which may fail on the base. Publish still runs them on any change.
    next: {done: test, answered: publish}
  test:
    command: {workspace: test, gate: true}
    next: {passed: publish, failed: implement}
  publish:
    publish: {draft: true}
