# A variable with no value below reaches the container only if it is set where compose runs.
x-service: &service
  pull_policy: build
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # above the 20 s that a service may take to drain
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    stage-token:
      condition: service_completed_successfully

x-environment: &environment
  LEGATO_STAGE_TOKEN_FILE: /run/legato/stage-token
  LEGATO_LOG_LEVEL:
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_HEADERS:
  OTEL_EXPORTER_OTLP_PROTOCOL:
  OTEL_RESOURCE_ATTRIBUTES:
  OTEL_SERVICE_NAME:
  OTEL_TRACES_SAMPLER:
  OTEL_TRACES_SAMPLER_ARG:

x-stage: &stage
  <<: *service
  environment:
    <<: *environment
    HF_TOKEN:
    HF_ENDPOINT:
  volumes:
    - stage-token:/run/legato:ro
    - models:/var/lib/legato/models
    - ${LEGATO_DEPLOY_DIR:-../deploy}:/deploy:ro
  working_dir: /deploy

x-build-args: &build-args
  BASE_IMAGE: ${LEGATO_BASE_IMAGE:-python:3.11-slim}
  EXTRA: ${LEGATO_EXTRA:-serve}

services:
  gateway:
    <<: *service
    build:
      context: ..
      dockerfile: services/gateway/Dockerfile
      args:
        BASE_IMAGE: ${LEGATO_BASE_IMAGE:-python:3.11-slim}
    environment:
      <<: *environment
      LEGATO_DEPLOY:
      LEGATO_MODEL:
      LEGATO_DEVICE:
      LEGATO_ASYNC_CHUNK:
      LEGATO_STAGE_OVERRIDES:
      LEGATO_API_KEY:
      LEGATO_TLS_CERT:
      LEGATO_TLS_KEY:
      LEGATO_TURN_LOG:
      LEGATO_ALLOWED_ORIGINS:
      LEGATO_TALKER: talker:50052
      LEGATO_CODE2WAV: code2wav:50053
    ports:
      - ${LEGATO_BIND:-127.0.0.1}:${LEGATO_GRPC_PORT:-50051}:50051
      - ${LEGATO_BIND:-127.0.0.1}:${LEGATO_HTTP_PORT:-8000}:8000
    volumes:
      - stage-token:/run/legato:ro
      - voices:/var/lib/legato/voices
      - ${LEGATO_DEPLOY_DIR:-../deploy}:/deploy:ro
    working_dir: /deploy

  talker:
    <<: *stage
    build:
      context: ..
      dockerfile: services/talker/Dockerfile
      args: *build-args

  code2wav:
    <<: *stage
    build:
      context: ..
      dockerfile: services/code2wav/Dockerfile
      args: *build-args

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

volumes:
  models:
  voices:
  stage-token:
