version: v2
modules:
  - path: protos
    lint:
      use: [STANDARD]
      ignore: [protos/buf]
      ignore_only:
        # Models and contracts spell ErrorCode's values out, so they have no prefix.
        ENUM_VALUE_PREFIX: [protos/toolcar/v1/errors.proto]
