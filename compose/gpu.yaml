# docker compose -f compose.yaml -f compose/gpu.yaml up
# Both stages see every GPU, so `devices` in the deploy file means the same GPUs as outside a container.
x-gpus: &gpus
  environment:
    CUDA_VISIBLE_DEVICES:
    CUDA_DEVICE_ORDER:
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            count: all
            capabilities: [gpu]

services:
  talker:
    <<: *gpus
    build:
      args:
        EXTRA: ${LEGATO_EXTRA:-torch}
    shm_size: 2gb # vLLM's workers talk through shared memory

  code2wav:
    <<: *gpus
    build:
      args:
        EXTRA: torch
