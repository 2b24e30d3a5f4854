# Copy this to .github/workflows of the repository that holds your modules and your manifests.
name: Review
on: pull_request
permissions:
  contents: read
  pull-requests: write
  security-events: write
defaults:
  run:
    shell: bash
jobs:
  review:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.base_ref }}
          path: .base
      - name: Install Trimtab
        # The variable names the repository that has your release of it, as OWNER/NAME.
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ vars.TRIMTAB_REPOSITORY }}
        working-directory: ${{ runner.temp }}
        run: |
          gh release download v0.3.0 --pattern '*-linux-x86_64.tar.gz' --pattern SHA256SUMS
          sha256sum --check --ignore-missing SHA256SUMS
          tar -xf trimtab-0.3.0-linux-x86_64.tar.gz
          echo "$PWD/trimtab-0.3.0" >>"$GITHUB_PATH"
      - id: diff
        name: Compare the modules
        # It exits with 1 for a difference, and with 2 for bad input.
        run: trimtab diff -f manifests -m .base/modules --against modules -o markdown >comment.md || [ $? = 1 ]
      - id: check
        name: Check the change
        # It fails for a difference that accepted.yaml does not list.
        run: |
          touch accepted.yaml
          trimtab check -f manifests -m .base/modules --against modules --accept-from accepted.yaml -o markdown >>"$GITHUB_STEP_SUMMARY"
      - name: Comment
        if: ${{ !cancelled() && steps.diff.outcome == 'success' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none
      - id: plan
        name: Judge the manifests
        if: ${{ !cancelled() }}
        run: trimtab plan -f manifests -m modules --sarif trimtab.sarif
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('trimtab.sarif') != '' }}
        with:
          sarif_file: trimtab.sarif
