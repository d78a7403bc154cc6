# Copy to .gitlab-ci.yml. The spec is in the folder experiment.
#
# Variables: THALWEG_STORE (s3://BUCKET/PREFIX), THALWEG_VERSION, AWS_REGION and, outside AWS, AWS_ENDPOINT_URL.
# Masked:    READ_KEY_ID and READ_KEY, which may only read and list the bucket.
# Protected: WRITE_KEY_ID and WRITE_KEY, which then reach protected branches alone.
default:
  image: golang:1.26
  before_script:
    - CGO_ENABLED=0 go install "github.com/thalweg/thalweg/cmd/thalweg@$THALWEG_VERSION"

review:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    AWS_ACCESS_KEY_ID: $READ_KEY_ID
    AWS_SECRET_ACCESS_KEY: $READ_KEY
  script:
    - thalweg plan experiment --read-only --out next.plan --markdown plan.md
    - thalweg apply next.plan --read-only --junit checks.xml --markdown results.md
  artifacts:
    when: always
    expose_as: Plan and results
    paths: [plan.md, results.md]
    reports:
      junit: checks.xml

publish:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: thalweg-main
  variables:
    AWS_ACCESS_KEY_ID: $WRITE_KEY_ID
    AWS_SECRET_ACCESS_KEY: $WRITE_KEY
  script:
    - thalweg apply experiment --name main --junit checks.xml --markdown results.md
    - thalweg report experiment --out report.html
  artifacts:
    when: always
    paths: [results.md, report.html]
    reports:
      junit: checks.xml
