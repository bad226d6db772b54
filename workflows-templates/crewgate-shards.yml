# In place of crewgate.yml, for a suite that is too big for one machine. Add
# crewgate-shards-nightly.yml too, with the same number of shards.
name: crewgate

on:
  pull_request:
    # The label `crewgate:nightly` runs that tier on a pull request. Do not skip the job for
    # other labels, as a skipped job counts as passed: crewgate repeats its verdict for free.
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
  workflow_dispatch: # for any branch but the default one

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  # A new commit cancels the run of the last one. Any other run waits, but GitHub lets only one
  # wait at a time: a newer pending run cancels the older pending one.
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}

jobs:
  shard:
    name: shard ${{ matrix.shard }}
    if: github.event_name != 'workflow_dispatch' || github.ref_name != github.event.repository.default_branch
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

  # Make this the required check. It always follows the shards, and a missing one turns it red.
  crewgate:
    name: crewgate
    needs: shard
    if: always() && (github.event_name != 'workflow_dispatch' || github.ref_name != github.event.repository.default_branch)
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
