# A fork's job cannot comment, so this one does it once that job has ended. It checks nothing out
# and runs none of the fork's code. Add it beside crewgate.yml.
name: crewgate for forks

on:
  workflow_run: # zizmor: ignore[dangerous-triggers]
    workflows: [crewgate]
    types: [completed]

permissions: {}

jobs:
  comment:
    name: comment
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read # for the other run's artifact
      pull-requests: write # for the comment
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: crewgate-*
          path: ${{ runner.temp }}/from-the-fork
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: crewgate/crewgate@v1 # zizmor: ignore[unpinned-uses]
        with:
          fork-reports: ${{ runner.temp }}/from-the-fork
