# The image of every Pod in the Helm chart: docker build -t REPOSITORY:0.1.0 .
ARG DEBIAN=bookworm

FROM rust:1.95-${DEBIAN} AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --release --locked -p railsight-cli

# NVIDIA's own build of NCCL. It needs only the driver, which NVIDIA's container runtime brings in.
FROM python:3.11-slim-${DEBIAN} AS nccl
# Take the version that your jobs use.
ARG NCCL=nvidia-nccl-cu12==2.28.3
RUN pip install --no-cache-dir --no-deps --only-binary :all: --target /wheel "${NCCL}"

FROM debian:${DEBIAN}-slim
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates ibverbs-providers ibverbs-utils libibverbs1 librdmacm1 lldpd tzdata util-linux \
    && rm -rf /var/lib/apt/lists/* \
    && : > /etc/machine-id \
    && groupadd --gid 65532 railsight \
    && useradd --uid 65532 --gid 65532 --home-dir /var/lib/railsight --shell /usr/sbin/nologin railsight \
    && install -d -m 700 -o railsight -g railsight /var/lib/railsight
COPY --from=nccl /wheel/nvidia/nccl/lib/libnccl.so.2 /usr/local/lib/
COPY --from=nccl /wheel/*.dist-info /usr/share/doc/nccl/
RUN ldconfig
COPY --from=build /source/target/release/railsight /usr/bin/railsight
COPY LICENSE /usr/share/doc/railsight/copyright

# The first makes /var/lib/railsight the default data folder.
ENV XDG_DATA_HOME=/var/lib NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65532:65532
ENTRYPOINT ["railsight"]
CMD ["--help"]
