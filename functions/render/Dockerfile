# Its context is the root of the checkout.
ARG RUST_IMAGE=rust:1.95-bookworm
ARG NODE_IMAGE=node:22-bookworm-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p fetchonce-render --bin render

FROM ${NODE_IMAGE}
# Chromium must be the newest that Debian has, for its security fixes.
# The font cache holds each folder's time, and a layer keeps only whole seconds of that, so those are set first.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates chromium-headless-shell fontconfig fonts-liberation fonts-noto-cjk fonts-noto-color-emoji fonts-noto-core \
    && rm -rf /var/lib/apt/lists/* \
    && find /usr/share/fonts /usr/local/share/fonts -type d -exec touch -d @1700000000 {} + \
    && fc-cache --system-only --really-force \
    && npm install --global lighthouse@13.8.0 \
    && npm cache clean --force
COPY --from=build /source/target/release/render /usr/local/bin/render
# Lambda runs it as a user of its own. A USER here would break `sam local`, which adds to the image.
ENTRYPOINT ["/usr/local/bin/render"]
