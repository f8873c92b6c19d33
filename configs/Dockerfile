# The image for --provider docker:  docker build -t bird-interact-sandbox configs
# Any Debian-like base will do:     --build-arg BASE_IMAGE=...
ARG BASE_IMAGE=debian:bookworm-slim
FROM ${BASE_IMAGE}
RUN if ! command -v python3 || ! ls /usr/lib/postgresql/*/bin/initdb; then \
        apt-get update \
        && apt-get install -y --no-install-recommends python3 postgresql \
        && rm -rf /var/lib/apt/lists/*; \
    fi
