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
