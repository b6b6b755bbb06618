# Build from the repository's root: docker build -f services/gateway/Dockerfile .
# Generated from services/image/Dockerfile.in by `make images`. All three begin alike, and so share layers.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS requirements
WORKDIR /requirements
COPY pyproject.toml services/image/requirements.py services/image/constraints.txt ./
RUN for extra in serve otel torch vllm; do python requirements.py $extra > $extra.txt || exit; done

FROM ${BASE_IMAGE}
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/legato legato \
    && install -d -o legato -g legato /var/lib/legato/models /var/lib/legato/voices
WORKDIR /src
COPY --from=requirements /requirements/*.txt requirements/
RUN pip install -r requirements/otel.txt -c requirements/constraints.txt

COPY . .
RUN pip install --no-deps .

USER 10001:10001
WORKDIR /var/lib/legato
ENV LEGATO_HOST=0.0.0.0 LEGATO_GRPC_PORT=50051 LEGATO_HTTP_PORT=8000 LEGATO_VOICES_DIR=/var/lib/legato/voices
EXPOSE 50051 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=30m \
    CMD ["python", "/src/services/image/healthcheck.py", "gateway"]
ENTRYPOINT ["legato", "gateway"]
