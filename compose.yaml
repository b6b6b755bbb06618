# `docker compose up` speaks with the default voice on a CPU. See docs/containers.md.
# It is one file, because some versions of Compose refuse to override a service that came by `include`.
name: legato

x-service: &service
  pull_policy: build
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # above the 20 s that a service may take to drain
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  working_dir: /deploy
  depends_on:
    stage-token:
      condition: service_completed_successfully

# `NAME${NAME:+=value}` leaves a variable unset, rather than empty, unless it is set where compose runs.
x-shared:
  - &token-variable LEGATO_STAGE_TOKEN_FILE=/run/legato/stage-token
  - &token-volume stage-token:/run/legato:ro
  - &authorities-variable SSL_CERT_FILE${SSL_CERT_FILE:+=/run/authorities.pem}
  - &authorities-volume ${SSL_CERT_FILE:-/dev/null}:/run/authorities.pem:ro
  - &deploy-volume ${LEGATO_DEPLOY_DIR:-./deploy}:/deploy:ro

x-stage: &stage
  <<: *service
  env_file: compose/stage.env
  environment: [*token-variable, *authorities-variable]
  volumes: [*token-volume, *authorities-volume, *deploy-volume, "models:/var/lib/legato/models"]

x-build-args: &build-args
  BASE_IMAGE: ${LEGATO_BASE_IMAGE:-python:3.11-slim}
  EXTRA: ${LEGATO_EXTRA:-serve}

services:
  gateway:
    <<: *service
    build:
      context: .
      dockerfile: services/gateway/Dockerfile
      args:
        BASE_IMAGE: ${LEGATO_BASE_IMAGE:-python:3.11-slim}
    env_file: compose/gateway.env
    environment:
      - *token-variable
      - *authorities-variable
      - LEGATO_TALKER=talker:50052${LEGATO_SECOND_MODEL:+,${LEGATO_SECOND_MODEL:-}=talker-2:50052}
      - LEGATO_CODE2WAV=code2wav:50053${LEGATO_SECOND_MODEL:+,${LEGATO_SECOND_MODEL:-}=code2wav-2:50053}
      - LEGATO_WYOMING_PORT${LEGATO_WYOMING_PORT:+=10200}
    ports:
      - ${LEGATO_BIND:-127.0.0.1}:${LEGATO_GRPC_PORT:-50051}:50051
      - ${LEGATO_BIND:-127.0.0.1}:${LEGATO_HTTP_PORT:-8000}:8000
      # Wyoming has no keys, so LEGATO_BIND does not widen it. Nothing listens here unless its port is set.
      - ${LEGATO_WYOMING_BIND:-127.0.0.1}:${LEGATO_WYOMING_PORT:-0}:10200
    volumes: [*token-volume, *authorities-volume, *deploy-volume, "voices:/var/lib/legato/voices"]

  talker:
    <<: *stage
    build:
      context: .
      dockerfile: services/talker/Dockerfile
      args: *build-args

  code2wav:
    <<: *stage
    build:
      context: .
      dockerfile: services/code2wav/Dockerfile
      args: *build-args

  # The stages of the entry of the deploy file's `models` that LEGATO_SECOND_MODEL names. They get no GPU.
  talker-2:
    <<: *stage
    profiles: [second-model]
    build:
      context: .
      dockerfile: services/talker/Dockerfile
      args: &second-build-args
        <<: *build-args
        EXTRA: ${LEGATO_SECOND_EXTRA:-serve}

  code2wav-2:
    <<: *stage
    profiles: [second-model]
    build:
      context: .
      dockerfile: services/code2wav/Dockerfile
      args: *second-build-args

  # Makes the secret that the three services share, the first time, and exits.
  stage-token:
    image: ${LEGATO_BASE_IMAGE:-python:3.11-slim}
    network_mode: none
    volumes:
      - stage-token:/run/legato
    working_dir: /run/legato
    entrypoint: [sh, -ec]
    command:
      - |
        test -s stage-token && exit
        python -c 'import secrets; print(secrets.token_urlsafe())' > new
        chown 10001 new
        chmod 400 new
        mv new stage-token

  prometheus:
    image: ${LEGATO_PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    restart: unless-stopped
    environment:
      LEGATO_METRICS_KEY: ${LEGATO_METRICS_KEY:-${LEGATO_API_KEY:-}}
    entrypoint: [sh, -ec]
    command:
      # Prometheus takes a key only from a file, so it runs on a copy of its folder that has one.
      # LEGATO_API_KEY may hold several keys, with spaces between them.
      - |
        config=$$(mktemp -d)
        cp -R /etc/prometheus/* "$$config"
        printf %s "$${LEGATO_METRICS_KEY%% *}" > "$$config/admin-key"
        exec prometheus --config.file="$$config/prometheus.yml" --storage.tsdb.path=/prometheus
    volumes:
      - ./compose/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: ${LEGATO_GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    restart: unless-stopped
    environment:
      # Anyone who reaches the port may look; there is no account, so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/legato.json
    ports:
      - ${LEGATO_GRAFANA_BIND:-127.0.0.1}:${LEGATO_GRAFANA_PORT:-3000}:3000
    volumes:
      - ./compose/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./compose/grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  models:
  voices:
  stage-token:
  prometheus:
