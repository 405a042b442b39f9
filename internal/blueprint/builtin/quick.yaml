name: quick
description: Make the change, pass the Project's tests, and open a draft pull request.
steps:
  implement:
    agent:
      instructions: |
        Do what was asked, with tests for the behavior that you change.
        If you were asked a question, or find that nothing needs changing, change nothing and
        answer in your summary.
    # The limit is here, and not on the tests, so that no attempt is paid for and left untested.
    max_visits: 3
    next: test
  test:
    command: {workspace: test, gate: true}
    next: {passed: publish, failed: implement}
  publish:
    publish: {draft: true}
