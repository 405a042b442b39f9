version: v2
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-go
    out: proto
    opt: paths=source_relative
  - local: protoc-gen-connect-go
    out: proto
    opt:
      - paths=source_relative
      - simple
