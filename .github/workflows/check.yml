name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Lint, and the tests that need no guest, Ceph cluster or packages. Run the whole ./check before you send a change.
  quick:
    runs-on: ubuntu-24.04
    container:
      # ./check installs Debian 12's packages, and a container's default filter of system calls blocks io_uring.
      image: debian:12
      options: --security-opt seccomp=unconfined
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 25
          cache: maven
      - run: ./check --quick
