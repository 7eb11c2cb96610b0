# Set the variable SAYSO_URL and the secret SAYSO_KEY. The runner must be able to reach the gate.
# If you cancel the job, its request stays open until it expires, and approving it runs nothing.
name: Deploy
on: workflow_dispatch
permissions:
  contents: read
jobs:
  deploy:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v4
      - name: Ask, wait and claim
        shell: bash
        env:
          SAYSO_URL: ${{ vars.SAYSO_URL }}
          SAYSO_KEY: ${{ secrets.SAYSO_KEY }}
        run: |
          gate() { curl -fsS --retry 5 --retry-connrefused -H "Authorization: Bearer $SAYSO_KEY" "$SAYSO_URL/v1/requests$1" "${@:2}"; }
          body=$(jq -n '{action: {tool: "deploy", args: {repository: env.GITHUB_REPOSITORY, commit: env.GITHUB_SHA}}, expires_in: 3600}')
          asked=$(gate "" -H "Idempotency-Key: $GITHUB_REPOSITORY-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" -d "$body")
          id=$(jq -r .id <<<"$asked")
          now=$asked
          while [ "$(jq -r .status <<<"$now")" = pending ]; do now=$(gate "/$id?wait=50"); done
          jq -c '{status, decided_by, comment}' <<<"$now"
          # Fails, and so stops the job, unless this very commit is approved and unspent.
          claim=$(jq --arg key "$(openssl rand -hex 16)" '{revision: 1, action_digest, claim_key: $key}' <<<"$asked")
          gate "/$id/claim" -d "$claim" >/dev/null
      - run: ./deploy.sh
