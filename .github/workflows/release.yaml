# Pushing a tag such as v0.2.0 publishes the images for amd64 and arm64, and the chart.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read
  packages: write

env:
  TOKEN: ${{ secrets.GITHUB_TOKEN }}

jobs:
  build:
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v4
      - name: Build, check the version and push
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,} version=${GITHUB_REF_NAME#v}
          tag=$version-$ARCHITECTURE
          docker build --file deploy/Dockerfile --tag "$image:$tag" .
          docker build --file plugins/disk-overuse/Dockerfile --tag "$image-disk-overuse:$tag" .
          [[ $(docker run --rm "$image:$tag" --version) == "bailiff $version" ]]
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image:$tag"
          docker push "$image-disk-overuse:$tag"

  publish:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Join the architectures, and push the chart
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,} version=${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for name in "$image" "$image-disk-overuse"; do
            docker buildx imagetools create --tag "$name:$version" "$name:$version"-{amd64,arm64}
          done
          sed -i "s|repository: bailiff|repository: $image|" deploy/chart/values.yaml
          helm package deploy/chart
          helm push "bailiff-$version.tgz" "oci://$image/chart"
