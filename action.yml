name: crewgate
description: Run a CrewAI crew in a container over repeated trials, and post pass rates on the pull request.
branding:
  icon: check-circle
  color: green

inputs:
  config:
    description: The path of the suite file. Default `crewgate.yaml`.
  tier:
    description: The tier to run. By default a `crewgate:<tier>` label picks it, or else the event does.
  case:
    description: Run only the cases whose names match one of these globs, given one per line.
  tag:
    description: Run only the cases that have one of these tags, given one per line.
  trials:
    description: Run exactly this many trials of each case, and compare the plain rate with its minimum.
  out:
    description: The folder for the report and the traces. Default `.crewgate`.
  concurrency:
    description: The maximum number of trials to run at the same time.
  model-script:
    description: A script file whose replies are used instead of calling the model provider.
  recordings:
    description: A folder to keep recorded model traffic in, instead of the Actions cache.
  otlp:
    description: A file or an OTLP/HTTP endpoint to export the traces to.
  baseline:
    description: A `report.json` to compare with, instead of the history.
  base:
    description: The commit on which a failing case is run as a control. By default, the pull request's base.
  history:
    description: A folder to keep the history in, instead of the history branch.
  write-history:
    description: With `false`, a run of the default branch writes no history and opens no incident.
  shard:
    description: Run one part of the suite, as in `2/4`. A later job joins the parts with `merge`.
  sandbox:
    description: "`auto`, `docker` or `local`. Default `auto`."
  python:
    description: An interpreter that already has the crew's dependencies, for the local sandbox.
  base-image:
    description: The image that the crew's image is built on.
  index-url:
    description: A private package index for the crew's dependencies.
  ca-bundle:
    description: A file of CA certificates to trust while building.
  wheels:
    description: A folder of wheels to build from.
  build-network:
    description: The Docker network to build on, such as `host`.
  merge:
    description: A folder of shards' artifacts. The job joins them and publishes the result.
  fork-reports:
    description: A folder of a fork's artifacts. The job runs nothing, and comments with their reports.
  variant:
    description: A name that tells apart jobs which run the same suite and tier, as in a matrix.
  comment:
    description: Whether to comment on the pull request. Default `true`.
  webhook-url:
    description: A Slack-compatible webhook to notify when an incident opens, changes or closes. Pass it from a secret.
  github-token:
    description: The token used to comment, and on nightly runs to write the history and the incident issue.
    default: ${{ github.token }}
  cache-packages:
    description: Whether the default branch keeps crewgate's and the crew's packages in the Actions cache, for pull requests.
    default: "true"
  upload-artifact:
    description: Whether to upload the report and the traces.
    default: "true"

outputs:
  verdict:
    description: "`pass`, `fail` or `error`."
    value: ${{ steps.run.outputs.verdict }}
  evaluated:
    description: "`true` if every case that the job was given got a verdict, whether or not it passed."
    value: ${{ steps.run.outputs.evaluated }}
  pass-rate:
    description: The pass rate from 0 to 1, with every case weighted equally. Empty if nothing was graded.
    value: ${{ steps.run.outputs.pass-rate }}
  cost-usd:
    description: The cost of the model calls, in US dollars. Empty if a price is unknown.
    value: ${{ steps.run.outputs.cost-usd }}
  report:
    description: The path of `report.json`.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.11 - 3.13"
        update-environment: false

    - id: names
      name: Name the caches
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        SUITE: ${{ inputs.config || env.CREWGATE_CONFIG }} ${{ inputs.variant || env.CREWGATE_VARIANT }}
        SHARD: ${{ inputs.shard || env.CREWGATE_SHARD }}
        CACHES: ${{ inputs.cache-packages == 'true' && !(inputs.recordings || env.CREWGATE_RECORDINGS) }}
        BUILDS: >-
          ${{ (inputs.sandbox || env.CREWGATE_SANDBOX) != 'local'
          && !(inputs.python || env.CREWGATE_PYTHON || inputs.merge || inputs.fork-reports) }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: |
        # setup-python's matcher would turn a traceback from the crew into error annotations.
        echo "::remove-matcher owner=python::"
        # That Python needs help to find libpython in a container or on a self-hosted runner.
        libraries="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        # The next steps leave a core idle. Nothing depends on this finishing.
        LD_LIBRARY_PATH=$libraries "$PYTHON" -I -m compileall evaluator >/dev/null 2>&1 &
        suite=$(cksum <<<"$SUITE" | cut -d ' ' -f 1)
        own=$(cat constraints.txt pyproject.toml action.yml - <<<"$PYTHON" | cksum | cut -d ' ' -f 1)
        # The default branch's jobs can write to the repository, so they never run cached code.
        # Other events share that branch's cache, but may check out anyone's code.
        case "$CACHES $GITHUB_EVENT_NAME $GITHUB_REF" in
          "true pull_request "* | "true merge_group "*) role=reads ;;
          "true schedule "* | "true push refs/heads/$DEFAULT_BRANCH") role=fills ;;
          "true workflow_dispatch refs/heads/$DEFAULT_BRANCH") role=fills ;;
          *) role= ;;
        esac
        {
          echo "libraries=$libraries"
          echo "recordings=$RUNNER_TEMP/crewgate-recordings-$suite"
          echo "suite=crewgate-recordings-$suite"
          echo "shard=crewgate-recordings-$suite-${SHARD//[!0-9]/_}"
          echo "role=$role"
          echo "own=$RUNNER_TEMP/crewgate-venv"
          echo "own-key=crewgate-own-$own-$HOSTTYPE-$ImageOS"
          if [ "$role" ] && [ "$BUILDS" = true ]; then
            echo "packages=$RUNNER_TEMP/crewgate-packages-$suite"
            echo "packages-key=crewgate-packages-$suite-$HOSTTYPE-"
          fi
        } >>"$GITHUB_OUTPUT"

    - id: own
      name: Fetch crewgate's own packages
      if: steps.names.outputs.role
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      continue-on-error: true
      with:
        path: ${{ steps.names.outputs.own }}
        key: ${{ steps.names.outputs.own-key }}
        lookup-only: ${{ steps.names.outputs.role == 'fills' }}

    - id: install
      name: Install crewgate
      if: steps.names.outputs.role != 'reads' || steps.own.outputs.cache-hit != 'true'
      shell: bash
      # In the workspace, the project's own uv settings would apply.
      working-directory: ${{ github.action_path }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        LD_LIBRARY_PATH: ${{ steps.names.outputs.libraries }}
        UV_COMPILE_BYTECODE: ${{ steps.names.outputs.role == 'fills' && steps.own.outputs.cache-hit != 'true' }}
      run: |
        venv="$RUNNER_TEMP/crewgate-venv"
        "$PYTHON" -I -m venv --clear --without-pip "$venv"
        "$PYTHON" -I -m pip --python "$venv" install --quiet --disable-pip-version-check \
          --no-cache-dir --no-deps "$(grep ^uv== constraints.txt)"
        # crewgate installs these two itself, for a suite that needs them.
        printf '%s\n' deepeval psycopg >"$venv/crewgate-deferred.txt"
        "$venv/bin/uv" pip install --quiet --python "$venv" -c constraints.txt -r pyproject.toml \
          --excludes "$venv/crewgate-deferred.txt"

    # This comes before the crew runs, since the local sandbox could not protect the folder.
    - name: Keep crewgate's own packages
      if: steps.names.outputs.role == 'fills' && steps.own.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      continue-on-error: true
      with:
        path: ${{ steps.names.outputs.own }}
        key: ${{ steps.names.outputs.own-key }}

    # A pull request can read the default branch's cache, but no other branch can read its own.
    - name: Fetch the default branch's recordings
      if: ${{ !(inputs.recordings || env.CREWGATE_RECORDINGS || inputs.merge || inputs.fork-reports) }}
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      continue-on-error: true
      with:
        path: ${{ steps.names.outputs.recordings }}
        key: ${{ steps.names.outputs.shard }}-
        restore-keys: |
          ${{ steps.names.outputs.shard }}-
          ${{ steps.names.outputs.suite }}-

    - name: Fetch the default branch's packages
      if: steps.names.outputs.packages && steps.names.outputs.role == 'reads'
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      continue-on-error: true
      with:
        path: ${{ steps.names.outputs.packages }}
        key: ${{ steps.names.outputs.packages-key }}
        restore-keys: ${{ steps.names.outputs.packages-key }}

    - id: run
      name: Run the suite
      shell: bash
      env:
        CREWGATE_CONFIG: ${{ inputs.config || env.CREWGATE_CONFIG }}
        CREWGATE_TIER: ${{ inputs.tier || env.CREWGATE_TIER }}
        CREWGATE_CASE: ${{ inputs.case || env.CREWGATE_CASE }}
        CREWGATE_TAG: ${{ inputs.tag || env.CREWGATE_TAG }}
        CREWGATE_TRIALS: ${{ inputs.trials || env.CREWGATE_TRIALS }}
        CREWGATE_OUT: ${{ inputs.out || env.CREWGATE_OUT }}
        CREWGATE_CONCURRENCY: ${{ inputs.concurrency || env.CREWGATE_CONCURRENCY }}
        CREWGATE_MODEL_SCRIPT: ${{ inputs.model-script || env.CREWGATE_MODEL_SCRIPT }}
        CREWGATE_RECORDINGS: ${{ inputs.recordings || env.CREWGATE_RECORDINGS || steps.names.outputs.recordings }}
        CREWGATE_OTLP: ${{ inputs.otlp || env.CREWGATE_OTLP }}
        CREWGATE_BASELINE: ${{ inputs.baseline || env.CREWGATE_BASELINE }}
        CREWGATE_BASE: ${{ inputs.base || env.CREWGATE_BASE }}
        CREWGATE_HISTORY: ${{ inputs.history || env.CREWGATE_HISTORY }}
        CREWGATE_WRITE_HISTORY: ${{ inputs.write-history || env.CREWGATE_WRITE_HISTORY }}
        CREWGATE_SHARD: ${{ inputs.shard || env.CREWGATE_SHARD }}
        CREWGATE_SANDBOX: ${{ inputs.sandbox || env.CREWGATE_SANDBOX }}
        CREWGATE_PYTHON: ${{ inputs.python || env.CREWGATE_PYTHON }}
        CREWGATE_BASE_IMAGE: ${{ inputs.base-image || env.CREWGATE_BASE_IMAGE }}
        CREWGATE_INDEX_URL: ${{ inputs.index-url || env.CREWGATE_INDEX_URL }}
        CREWGATE_CA_BUNDLE: ${{ inputs.ca-bundle || env.CREWGATE_CA_BUNDLE }}
        CREWGATE_WHEELS: ${{ inputs.wheels || env.CREWGATE_WHEELS }}
        CREWGATE_BUILD_NETWORK: ${{ inputs.build-network || env.CREWGATE_BUILD_NETWORK }}
        CREWGATE_MERGE: ${{ inputs.merge || env.CREWGATE_MERGE }}
        CREWGATE_FORK_REPORTS: ${{ inputs.fork-reports || env.CREWGATE_FORK_REPORTS }}
        CREWGATE_VARIANT: ${{ inputs.variant || env.CREWGATE_VARIANT }}
        CREWGATE_COMMENT: ${{ inputs.comment || env.CREWGATE_COMMENT }}
        CREWGATE_WEBHOOK_URL: ${{ inputs.webhook-url || env.CREWGATE_WEBHOOK_URL }}
        CREWGATE_PACKAGE_CACHE: ${{ steps.names.outputs.packages }}
        CREWGATE_GITHUB_TOKEN: ${{ inputs.github-token }}
        LD_LIBRARY_PATH: ${{ steps.names.outputs.libraries }}
      # A cancelled job signals only this shell, so `exec` replaces it with Python.
      run: exec "$RUNNER_TEMP/crewgate-venv/bin/python" -E -u "$GITHUB_ACTION_PATH/entrypoint.py" 2>&1

    - name: Keep the recordings
      if: always() && steps.run.outputs.recorded && !(inputs.recordings || env.CREWGATE_RECORDINGS)
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      continue-on-error: true
      with:
        path: ${{ steps.names.outputs.recordings }}
        key: ${{ steps.names.outputs.shard }}-${{ github.run_id }}-${{ github.run_attempt }}

    - id: newest
      name: Look up the newest cached packages
      if: ${{ !cancelled() && steps.run.outputs.packages }}
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      continue-on-error: true
      with:
        path: ${{ steps.names.outputs.packages }}
        key: ${{ steps.names.outputs.packages-key }}
        restore-keys: ${{ steps.names.outputs.packages-key }}
        lookup-only: true

    - name: Keep the packages, if they have changed
      if: >-
        !cancelled() && steps.run.outputs.packages
        && !contains(steps.newest.outputs.cache-matched-key, steps.run.outputs.packages)
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      continue-on-error: true
      with:
        path: ${{ steps.names.outputs.packages }}
        key: ${{ steps.names.outputs.packages-key }}${{ steps.run.outputs.packages }}-${{ github.run_id }}

    - name: Upload the results
      if: always() && inputs.upload-artifact == 'true' && steps.run.outputs.artifact
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      # A failed upload must not change the job's result.
      continue-on-error: true
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.out }}
        include-hidden-files: true # The default folder's name starts with a dot.
        overwrite: true
