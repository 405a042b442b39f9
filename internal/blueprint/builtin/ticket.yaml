name: ticket
description: Plan, implement, test and review a change, then open a draft pull request and follow it up.
actions: {ask: allow, record: allow}
repositories: orient.repositories
restart: orient
follow_up: follow_up
steps:
  orient:
    agent:
      read_only: true
      model: strong
      effort: medium
      outcomes: [done, answered]
      results:
        repositories: {repositories: The repositories that the work needs}
        components: {list: "The parts involved, each as REPOSITORY/PATH and a few words on its role"}
      instructions: prompts/orient.md
    next: {done: plan, answered: end}

  plan:
    agent:
      read_only: true
      for_each: repositories
      model: strong
      effort: high
      actions: [record]
      results:
        plan: The whole plan, in Markdown. Your summary need only be a sentence.
        repositories: {repositories: "Your own repository if it needs a change, and otherwise none"}
      instructions: prompts/plan.md
    max_visits: 3
    next: {done: plan_review, exhausted: decide}

  plan_review:
    agent:
      read_only: true
      model: strong
      effort: high
      actions: [record]
      outcomes: [approved, rejected]
      instructions: prompts/plan-review.md
    next: {approved: implement, rejected: plan}

  decide:
    approval:
      question: The plan was rejected three times; the log has it and the objections. Implement it anyway?
    next: implement

  implement:
    agent:
      for_each: plan.repositories
      model: strong
      effort: high
      actions: [record]
      instructions: prompts/implement.md
    next: test

  test:
    command: {workspace: test, gate: true}
    next: {passed: inspect, failed: mend}

  mend:
    agent:
      model: strong
      effort: medium
      actions: [record]
      instructions: prompts/mend.md
    max_visits: 3
    next: test

  inspect:
    review:
      model: strong
      effort: medium
      instructions: prompts/inspect.md
      for_each:
        correctness: prompts/inspect-correctness.md
        security: prompts/inspect-security.md
        tests: prompts/inspect-tests.md
        design: prompts/inspect-design.md
        performance: prompts/inspect-performance.md
        compatibility: prompts/inspect-compatibility.md
    max_visits: 2
    # What these have not seen is still seen, by the Review of the pull request.
    next: {changes: fix, approved: distill, exhausted: distill, failed: distill}

  fix:
    agent:
      model: strong
      effort: high
      actions: [record]
      instructions: prompts/fix.md
    next: test

  distill:
    agent:
      only: .agents/knowledge
      model: fast
      effort: low
      actions: []
      instructions: prompts/distill.md
    # Notes are not worth losing a pull request for.
    next: {done: publish, failed: publish}

  publish:
    publish: {draft: true}
    next: {published: review, unchanged: end}

  review:
    review:
      model: strong
      effort: high
      instructions: prompts/review.md
    next: {approved: end, changes: address}

  address:
    agent:
      model: strong
      effort: high
      actions: [record]
      instructions: prompts/address.md
    # The limit is here, and not on the Review, so that every published fix is reviewed.
    max_visits: 2
    next: {done: retest, exhausted: end}

  retest:
    command: {workspace: test, gate: true}
    next: {passed: publish, failed: repair}

  repair:
    agent:
      model: strong
      effort: medium
      actions: [record]
      instructions: prompts/mend.md
    max_visits: 3
    next: retest

  follow_up:
    agent:
      model: strong
      effort: high
      outcomes: [done, answered, replan]
      instructions: prompts/follow-up.md
    # An answer skips the tests. Publish still runs them on any change.
    next: {done: retest, answered: publish, replan: orient}
