name: Accuracy regression

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
  pull_request:

permissions:
  contents: read

concurrency:
  group: regression-${{ github.ref }}

jobs:
  regress:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install '.[demo]'
      - run: python examples/regression/make_samples.py

      # A saved cache never changes, so each run saves a new one and restores the latest.
      - uses: actions/cache/restore@v4
        with:
          path: .regress
          key: regress-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: regress-

      - name: Compare with the baseline
        env:
          ONLY: ${{ github.event_name == 'pull_request' && 'resnet18' || '*' }}
        run: >
          npu-convert regress examples/regression/suite.yaml --only "$ONLY" --jobs 2
          --out out/regress --history .regress/history.sqlite --cache-dir .regress/cache --cache-size 0.2

      - if: ${{ !cancelled() && hashFiles('out/regress/summary.md') != '' }}
        run: cat out/regress/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: regression
          path: out/regress
      - if: ${{ always() && github.event_name != 'pull_request' }}
        uses: actions/cache/save@v4
        with:
          path: .regress
          key: regress-${{ github.run_id }}-${{ github.run_attempt }}
