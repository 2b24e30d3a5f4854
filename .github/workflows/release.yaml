name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
defaults:
  run:
    shell: bash
jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Check that the tag is the version
        run: |
          version=$(host/cli/package version)
          [ "$GITHUB_REF_NAME" = "v$version" ]
          echo "VERSION=$version" >>"$GITHUB_ENV"
      - name: Install the tools
        run: |
          rustup default stable
          sudo apt-get update -qq
          sudo apt-get install -qq -y qemu-user skopeo
          # The test of the image's DNS answers on port 53, and enters a chroot in a user namespace.
          sudo sysctl net.ipv4.ip_unprivileged_port_start=53 kernel.apparmor_restrict_unprivileged_userns=0
      - name: Build and test
        run: make test-dist
        env:
          CI: "true"
      - name: Push the image and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          repository=ghcr.io/${GITHUB_REPOSITORY,,}
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          skopeo copy --all "oci-archive:target/dist/trimtab-$VERSION-image.tar" "docker://$repository:$VERSION"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm push "target/dist/trimtab-$VERSION.tgz" "oci://$repository/charts"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" target/dist/* --verify-tag --notes "See CHANGELOG.md, which each archive has."
