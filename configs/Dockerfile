# The image for --provider docker:  docker build -t bird-interact-sandbox configs
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 postgresql \
    && rm -rf /var/lib/apt/lists/*
