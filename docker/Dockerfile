# docker build -f docker/Dockerfile -t prefspark .
# docker run --rm -v "$PWD:/data" prefspark run reviews.tsv
FROM python:3.12-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md NOTICE /src/
COPY prefspark /src/prefspark
ENV XDG_CACHE_HOME=/opt/cache XDG_STATE_HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba
RUN pip install --no-cache-dir /src \
    && python -c "from prefspark import config, jars; jars.delta_jars(config.SparkSettings())" \
    && chmod 1777 /opt/cache/prefspark \
    && useradd --uid 1000 --create-home prefspark

USER prefspark
WORKDIR /data
ENTRYPOINT ["prefspark"]
