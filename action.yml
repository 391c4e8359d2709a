name: Stuart
description: Gate a pull request, annotate its lines, and review it by record.

inputs:
  command:
    description: >-
      `verify` runs the gate. `check` only compares the files with stuart.db. `comment` posts what
      one of those found, from a workflow_run workflow.
    default: verify
  base:
    description: The commit to compare with. By default, what the event is based on.
    default: ""
  allow-test-changes:
    description: Whether a person has approved the changes to existing tests.
    default: "false"
  allow-install:
    description: Whether to install the packages that the change declares, and not only the base's.
    default: "false"
  working-directory:
    description: The folder of the project.
    default: .
  name:
    description: Names the artifact and the comment, if a workflow has several of them.
    default: stuart

runs:
  using: composite
  # Values reach a script only as variables, which a shell never reads as code.
  steps:
    - name: Install Stuart
      shell: bash
      # Away from the checkout, whose files could stand in for Python's own modules.
      working-directory: ${{ runner.temp }}
      run: |
        [[ -x stuart-venv/bin/stuart ]] && exit 0
        # The first Python on the PATH is the project's, and may be older than Stuart needs.
        for python in python3 /usr/bin/python3; do
          if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            "$python" -I -m venv stuart-venv
            exec stuart-venv/bin/python -I -m pip install --quiet --no-compile "$GITHUB_ACTION_PATH"
          fi
        done
        echo "::error::Stuart needs Python 3.11 or newer. Run actions/setup-python first."
        exit 2

    - name: Run Stuart
      id: stuart
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        COMMAND: ${{ inputs.command }}
        BASE: ${{ inputs.base }}
        NAME: ${{ inputs.name }}
        ALLOW_TEST_CHANGES: ${{ inputs.allow-test-changes }}
        ALLOW_INSTALL: ${{ inputs.allow-install }}
        GH_TOKEN: ${{ inputs.command == 'comment' && github.token || '' }}
      run: |
        output=$(mktemp -d "$RUNNER_TEMP/stuart-XXXXXX")
        echo "folder=$output" >> "$GITHUB_OUTPUT"
        options=("--base=$BASE" "--name=$NAME" "--output=$output")
        [[ $ALLOW_TEST_CHANGES != true ]] || options+=(--allow-test-changes)
        [[ $ALLOW_INSTALL != true ]] || options+=(--allow-install)
        # The runner obeys commands in the log, and a test's name or output could spell one.
        resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$resume"
        status=0
        "$RUNNER_TEMP/stuart-venv/bin/stuart" action "${options[@]}" -- "$COMMAND" 2>&1 || status=$?
        printf '\n::%s::\n' "$resume"
        [[ ! -f $output/annotations.txt ]] || cat "$output/annotations.txt"
        exit "$status"

    - name: Keep the report
      if: ${{ !cancelled() && inputs.command != 'comment' && steps.stuart.outputs.folder }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.stuart.outputs.folder }}
        overwrite: true
