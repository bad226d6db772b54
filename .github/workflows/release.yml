# Push a tag such as v1.2.0 on the head of main. GitHub does not let a job's token move the major
# tag to a commit whose workflows differ from those at the head of a branch.
# The variable CONTAINER_REGISTRY names the host of GitHub's container registry, which differs
# between editions.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release

jobs:
  test:
    name: test
    uses: ./.github/workflows/ci.yml # zizmor: ignore[self-repository]
    permissions:
      contents: read # for the checkout

  # A job of its own, so that nothing which the tests installed or left behind is published.
  release:
    name: release
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # for the release and the major tag
      packages: write # for the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Build the wheel
        run: |
          make .venv/bin/uv
          .venv/bin/uv build --wheel
          if [[ ! -f dist/crewgate-${GITHUB_REF_NAME#v}-py3-none-any.whl ]]; then
            echo "::error file=evaluator/__init__.py::__version__ is not that of the tag, $GITHUB_REF_NAME."
            exit 1
          fi
      - name: Build the image
        run: |
          docker build --tag crewgate .
          docker run --rm crewgate --version
      # Each command can be repeated, so a job that fails half way can be run again.
      - name: Publish them, and move the major tag
        env:
          GH_TOKEN: ${{ github.token }}
          REGISTRY: ${{ vars.CONTAINER_REGISTRY }}
        run: |
          : "${REGISTRY:?Set the repository variable CONTAINER_REGISTRY.}"
          major=${GITHUB_REF_NAME%%.*}
          image=$REGISTRY/${GITHUB_REPOSITORY,,}
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for tag in "$GITHUB_REF_NAME" "$major"; do
            docker tag crewgate "$image:$tag"
            docker push "$image:$tag"
          done
          gh release view "$GITHUB_REF_NAME" ||
            gh release create "$GITHUB_REF_NAME" dist/*.whl --generate-notes --verify-tag
          commit=$(git rev-parse HEAD)
          gh api -X PATCH "repos/$GITHUB_REPOSITORY/git/refs/tags/$major" -f sha="$commit" -F force=true ||
            gh api "repos/$GITHUB_REPOSITORY/git/refs" -f ref="refs/tags/$major" -f sha="$commit"
