# Hands a failed pipeline on the default branch to devboxes. No secret is stored.
#
# Add this job to .gitlab-ci.yml, and set the project's CI/CD variables DEVBOXES_URL and
# DEVBOXES_ORGANIZATION. Then, as an admin of that Organization:
#
#   devboxes service-account create ci --role member
#   devboxes federation create failures --gitlab acme/api --id 1234 \
#     --ref main --workflow .gitlab-ci.yml --event push \
#     --service-account ci --allow session.create --project api
devboxes:
  stage: .post
  image: golang:1.26
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "push"
      when: on_failure
  id_tokens:
    DEVBOXES_ID_TOKEN:
      aud: $DEVBOXES_URL/organizations/$DEVBOXES_ORGANIZATION
  before_script:
    - go install github.com/devboxes/devboxes/cmd/devboxes@latest
  script:
    - DEVBOXES_TOKEN=$(devboxes federation exchange)
    - export DEVBOXES_TOKEN
    # The commit's message goes from git to stdin, so neither GitLab nor the shell expands it.
    - |
      {
        printf 'Fix the failed pipeline of %s\n\n%s failed after this commit:\n\n' "$CI_COMMIT_SHORT_SHA" "$CI_PIPELINE_URL"
        git log -1 --format=%B
      } | devboxes create --dedupe "$CI_PIPELINE_URL"
