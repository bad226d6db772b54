# The check for pull requests. Add crewgate-nightly.yml too: it records the baseline.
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
  crewgate:
    name: crewgate
    if: github.event_name != 'workflow_dispatch' || github.ref_name != github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read # for the checkout and the baseline
      pull-requests: write # for the comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: crewgate/crewgate@v1 # zizmor: ignore[unpinned-uses]
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
