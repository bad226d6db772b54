# In place of crewgate-nightly.yml, beside crewgate-shards.yml.
# This is a file of its own because, in a public repository, GitHub disables a workflow that has a
# schedule after 60 days without activity. That must not switch off the pull request's check.
name: crewgate-nightly

on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch: # for the default branch

permissions: {}

concurrency:
  # A run waits for the one in progress. A newer pending run cancels the older pending one.
  group: ${{ github.workflow }}-${{ github.ref }}

jobs:
  shard:
    name: shard ${{ matrix.shard }}
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1/4, 2/4, 3/4, 4/4]
    permissions:
      contents: read # for the checkout
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: crewgate
        uses: crewgate/crewgate@v1 # zizmor: ignore[unpinned-uses]
        continue-on-error: true # The job that merges the shards gives the verdict.
        with:
          shard: ${{ matrix.shard }}
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - name: Fail if this shard could not be evaluated, so that "Re-run failed jobs" runs it again
        if: steps.crewgate.outcome == 'failure' && steps.crewgate.outputs.evaluated != 'true'
        run: exit 1

  # Only this job can write to the repository, and it runs none of the crew's code.
  nightly:
    name: nightly
    needs: shard
    if: always() && (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write # for the history branch
      issues: write # for the incident
    env:
      CREWGATE_WEBHOOK_URL: ${{ secrets.CREWGATE_WEBHOOK_URL }} # optional
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: crewgate-*-shard-*
          path: ${{ runner.temp }}/shards
      - uses: crewgate/crewgate@v1 # zizmor: ignore[unpinned-uses]
        with:
          merge: ${{ runner.temp }}/shards
