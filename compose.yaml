# `docker compose up` speaks with the default voice on a CPU. See docs/containers.md.
name: legato
include:
  - compose/services.yaml
  - compose/monitoring.yaml
