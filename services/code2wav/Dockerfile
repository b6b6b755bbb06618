# Build from the repository's root: docker build -f services/code2wav/Dockerfile .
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

# serve: Piper and Kokoro. torch: every model, and CUDA with its wheels. vllm: the talker's vLLM engine too.
ARG EXTRA=serve
# vLLM has pins of its own, so beside it only the model libraries keep ours.
RUN if [ "$EXTRA" = vllm ]; then sed -i -nE '/^(torch|transformers)==/p' requirements/constraints.txt; fi \
    && pip install -r "requirements/$EXTRA.txt" -c requirements/constraints.txt
# Triton, which comes with a CUDA build of torch, compiles each kernel's launcher as the stage starts.
RUN if pip show -q triton 2>/dev/null; then \
        apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*; \
    fi
ENV TRITON_CACHE_DIR=/var/lib/legato/models/triton VLLM_CACHE_ROOT=/var/lib/legato/models/vllm
# GKE mounts the driver here, and tells neither the loader nor the shell.
ENV LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin

COPY . .
RUN pip install --no-deps .

USER 10001:10001
WORKDIR /var/lib/legato
ENV LEGATO_HOST=0.0.0.0 LEGATO_PORT=50053 LEGATO_METRICS_PORT=9102 HF_HOME=/var/lib/legato/models
EXPOSE 50053 9102
HEALTHCHECK --interval=10s --timeout=10s --start-period=30m \
    CMD ["python", "/src/services/image/healthcheck.py", "stage"]
ENTRYPOINT ["legato", "code2wav"]
