name: samebits

on: [push, pull_request]

permissions:
  contents: read

env:
  # What pip installs: "samebits @ git+URL@COMMIT", or the path or URL of a wheel.
  SAMEBITS: "@SOURCE@"

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "${SAMEBITS:?set it at the top of this workflow, to a git URL or a wheel}"

      # By the specification, with no GPU and no key.
      - run: samebits check suite.yaml --locked

      # On software adapters, signed with a key made for this run. To show who signed, add --key.
      - run: sudo apt-get update && sudo apt-get install --yes mesa-vulkan-drivers libvulkan1
      - run: samebits run suite.yaml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: evidence
          path: results/
