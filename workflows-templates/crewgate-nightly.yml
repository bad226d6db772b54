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
  # Only this job can write to the repository, and it runs only the default branch's code.
  nightly:
    name: nightly
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: write # for the history branch
      issues: write # for the incident
    env:
      CREWGATE_WEBHOOK_URL: ${{ secrets.CREWGATE_WEBHOOK_URL }} # optional
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: crewgate/crewgate@v1 # zizmor: ignore[unpinned-uses]
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
