# The Go and TypeScript clients' generated code. `make generate` runs this.
version: v2
clean: true
inputs:
  - directory: .
    paths: [protos/toolcar]
managed:
  enabled: true
  override:
    - file_option: go_package
      path: toolcar/v1
      value: example.com/toolcar/client/go/toolcarv1
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12]
    out: client/go/toolcarv1
    opt: module=example.com/toolcar/client/go/toolcarv1
  - local: [go, run, google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2]
    out: client/go/toolcarv1
    opt: module=example.com/toolcar/client/go/toolcarv1
  # Pinned in client/typescript/package.json.
  - local: client/typescript/node_modules/.bin/protoc-gen-es
    out: client/typescript/src/gen
    opt: [target=ts, import_extension=js]
