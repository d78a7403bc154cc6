# Copy to .github/workflows/thalweg.yml. The spec is in the folder experiment.
#
# Variables:   THALWEG_STORE (s3://BUCKET/PREFIX), THALWEG_VERSION, AWS_REGION and, outside AWS, AWS_ENDPOINT_URL.
# Secrets:     READ_KEY_ID and READ_KEY, which may only read and list the bucket.
# Environment: "store", open to the main branch alone, with the secrets WRITE_KEY_ID and WRITE_KEY.
name: Thalweg

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  THALWEG_STORE: ${{ vars.THALWEG_STORE }}
  THALWEG_VERSION: ${{ vars.THALWEG_VERSION }}
  AWS_REGION: ${{ vars.AWS_REGION }}
  AWS_ENDPOINT_URL: ${{ vars.AWS_ENDPOINT_URL }}
  CGO_ENABLED: "0"

jobs:
  review:
    # A fork gets no secrets, so its pull requests need a bucket that anyone may read.
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    env:
      AWS_ACCESS_KEY_ID: ${{ secrets.READ_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.READ_KEY }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - run: go install "github.com/thalweg/thalweg/cmd/thalweg@$THALWEG_VERSION"
      - run: thalweg plan experiment --read-only --out next.plan --markdown plan.md
      - run: thalweg apply next.plan --read-only --junit checks.xml --markdown results.md
      - if: ${{ !cancelled() }}
        run: cat plan.md results.md >> "$GITHUB_STEP_SUMMARY" || true
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: checks
          path: checks.xml

  publish:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: store
    concurrency: thalweg-main
    env:
      AWS_ACCESS_KEY_ID: ${{ secrets.WRITE_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.WRITE_KEY }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - run: go install "github.com/thalweg/thalweg/cmd/thalweg@$THALWEG_VERSION"
      - run: thalweg apply experiment --name main --markdown results.md
      - run: thalweg report experiment --out report.html
      - if: ${{ !cancelled() }}
        run: cat results.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: report.html
