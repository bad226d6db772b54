name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release

jobs:
  release:
    name: release
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # for the release and the major tag
      packages: write # for the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: make lint test
      - name: Build the wheel and the image
        run: |
          test "v$(.venv/bin/python -c 'import evaluator; print(evaluator.__version__)')" = "$GITHUB_REF_NAME"
          .venv/bin/uv build --wheel
          docker build --tag crewgate .
      - name: Publish them, and move the major tag
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          major=${GITHUB_REF_NAME%%.*}
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for tag in "$GITHUB_REF_NAME" "$major"; do
            docker tag crewgate "$image:$tag"
            docker push "$image:$tag"
          done
          gh release create "$GITHUB_REF_NAME" dist/*.whl --generate-notes --verify-tag
          commit=$(git rev-parse HEAD)
          gh api -X PATCH "repos/$GITHUB_REPOSITORY/git/refs/tags/$major" -f sha="$commit" -F force=true ||
            gh api "repos/$GITHUB_REPOSITORY/git/refs" -f ref="refs/tags/$major" -f sha="$commit"
