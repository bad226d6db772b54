# In place of crewgate.yml, for a suite that is too big for one machine.
name: crewgate

on:
  pull_request:
    # The label `crewgate:nightly` runs that tier on a pull request. Do not skip the job for
    # other labels, as a skipped job counts as passed: crewgate repeats its verdict for free.
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  # A new commit cancels the run of the last one. Anything else waits its turn.
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}

jobs:
  shard:
    name: shard ${{ matrix.shard }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1/4, 2/4, 3/4, 4/4]
    permissions:
      contents: read # for the checkout
      pull-requests: read # to see that only a label changed
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: crewgate/crewgate@v1 # zizmor: ignore[unpinned-uses]
        continue-on-error: true # The verdict is the merging job's.
        with:
          shard: ${{ matrix.shard }}
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

  # Make this the required check. It always follows the shards, and a missing one turns it red.
  crewgate:
    name: crewgate
    needs: shard
    if: always() && !(github.event_name == 'schedule' || (github.event_name == 'workflow_dispatch' && github.ref_name == github.event.repository.default_branch))
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read # for the checkout and the baseline
      pull-requests: write # for the comment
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

  # Only this job can write to the repository, and it runs none of the crew's code.
  nightly:
    name: nightly
    needs: shard
    if: always() && (github.event_name == 'schedule' || (github.event_name == 'workflow_dispatch' && github.ref_name == github.event.repository.default_branch))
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
