version: v2
modules:
  - path: proto
  - path: .tools/proto # written by scripts/buf
lint:
  use:
    - STANDARD
breaking:
  use:
    - FILE
