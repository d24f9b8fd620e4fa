# Makes a bundle on Metal and on D3D12, and keeps it with the public key that signed it. The key is
# made for the one run, so a bundle is as trustworthy as the run that it was downloaded from.
name: platforms

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: macos-latest, backend: Metal}
          - {os: windows-latest, backend: D3D12}
    name: ${{ matrix.backend }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install --requirement requirements.lock && pip install --no-deps .
      - run: ssh-keygen -q -t ed25519 -N "" -C "" -f key
      - run: samebits run --adapter "[${{ matrix.backend }}]" --key key
      # A divergence exits 3, and its bundle is the one that is most worth keeping.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: evidence-${{ matrix.backend }}
          path: |
            key.pub
            results/*/evidence.zip
            results/*/report.html
            results/*/logs
