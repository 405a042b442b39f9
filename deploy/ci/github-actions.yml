# Hands an issue to devboxes when it gets the label `devboxes`. No secret is stored.
#
# Save this as .github/workflows/devboxes.yml, and set the repository's variables DEVBOXES_URL and
# DEVBOXES_ORGANIZATION. Then, as an admin of that Organization:
#
#   devboxes service-account create ci --role member
#   devboxes federation create issues --github acme/api --id "$(gh api repos/acme/api --jq .id)" \
#     --ref main --workflow devboxes.yml --event issues \
#     --service-account ci --allow session.create --project api
name: devboxes

on:
  issues:
    types: [labeled]

permissions:
  id-token: write

jobs:
  delegate:
    if: github.event.label.name == 'devboxes'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - name: Install devboxes
        run: go install github.com/devboxes/devboxes/cmd/devboxes@latest
      - name: Start a Session
        # Anyone can write an issue, so its text reaches the shell only in variables.
        env:
          DEVBOXES_URL: ${{ vars.DEVBOXES_URL }}
          DEVBOXES_ORGANIZATION: ${{ vars.DEVBOXES_ORGANIZATION }}
          ISSUE_TITLE: ${{ github.event.issue.title }}
          ISSUE_BODY: ${{ github.event.issue.body }}
          ISSUE_URL: ${{ github.event.issue.html_url }}
        run: |
          DEVBOXES_TOKEN=$(devboxes federation exchange)
          echo "::add-mask::$DEVBOXES_TOKEN"
          export DEVBOXES_TOKEN
          printf '%s\n\n%s\n\nFrom %s\n' "$ISSUE_TITLE" "$ISSUE_BODY" "$ISSUE_URL" |
            devboxes create --dedupe "$ISSUE_URL"
