# docker build -f docker/Dockerfile -t prefspark .
# docker run --rm -v "$PWD:/data" prefspark run reviews.tsv
FROM python:3.12-slim-bookworm AS base

RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home prefspark

COPY pyproject.toml README.md NOTICE /src/
COPY prefspark /src/prefspark
COPY jobs /src/jobs
COPY docker/install.sh docker/start.sh /src/docker/
ENV PATH=/opt/prefspark/bin:$PATH XDG_CACHE_HOME=/opt/cache XDG_STATE_HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba
RUN PIP_NO_CACHE_DIR=1 /src/docker/install.sh prefspark /src /opt/prefspark \
    && install -d -o prefspark /opt/cache/prefspark /store /data
WORKDIR /data
ENTRYPOINT ["/src/docker/start.sh"]

FROM base AS airflow
RUN PIP_NO_CACHE_DIR=1 /src/docker/install.sh airflow /src /opt/airflow
USER prefspark

FROM base AS prefspark
USER prefspark
