# From the top of the repository: docker build -f deploy/Dockerfile -t witling .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/witling /var/cache/witling
COPY --from=build /src/target/release/witling /usr/local/bin/
USER 10001:10001
ENV WITLING_STATE_DIR=/var/lib/witling WITLING_CACHE_DIR=/var/cache/witling
EXPOSE 8080
ENTRYPOINT ["witling"]
CMD ["serve", "--config", "/etc/witling/witling.toml", "--http", "0.0.0.0:8080"]
