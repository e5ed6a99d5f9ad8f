# Debian 13 or later, for its nats-server.
ARG BASE_IMAGE=debian:13-slim

FROM ${BASE_IMAGE} AS runtime
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates nats-server python3 tini \
 && rm -rf /var/lib/apt/lists/*

FROM runtime AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
COPY . /source
RUN python3 -m venv /opt/roust \
 && /opt/roust/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
 && install /source/deploy/compose-entrypoint /opt/roust/bin/

FROM runtime
COPY --from=build /opt/roust /opt/roust
# A new volume takes its owner from the folder that it covers.
RUN ln -s /opt/roust/bin/roust /usr/local/bin/ \
 && useradd --uid 4650 --home-dir /var/lib/roust roust \
 && install -d -o roust -g roust -m 700 /var/lib/roust /join/server /join/agent
USER roust
WORKDIR /var/lib/roust
EXPOSE 4646 4650 4651
# The keeper detaches itself, so process 1 has orphans to collect.
ENTRYPOINT ["tini", "--", "roust"]
CMD ["--help"]
