version: v2
modules:
  - path: protos
lint:
  use:
    - STANDARD
  except:
    # The public service is `legato.v1.Speech`.
    - SERVICE_SUFFIX
breaking:
  use:
    - FILE
  except:
    # Earlier releases had none, so their Go users chose one with protoc's `M` flag, which still wins.
    - FILE_SAME_GO_PACKAGE
  ignore:
    # Internal: the gateway and the stages at its two ends are always of one release.
    - protos/legato/v1/stages.proto
