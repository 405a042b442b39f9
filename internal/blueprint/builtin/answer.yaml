name: answer
description: Answer a question about the code, and change nothing.
actions: {ask: allow}
steps:
  answer:
    agent:
      read_only: true
      model: strong
      effort: medium
      instructions: prompts/answer.md
