# docker compose -f docker/compose.yaml up --build                    the demo
# DATA=/my/reviews docker compose -f docker/compose.yaml up --build   your files
# The report is then at http://localhost:8000. `--profile airflow` adds Airflow at port 8081.
name: prefspark

x-common: &common
  build: { context: .., dockerfile: docker/Dockerfile, target: prefspark }
  init: true
  volumes:
    - ${DATA:-./data}:/data:ro
    - store:/store

x-health: &health
  test: [CMD, /src/docker/start.sh, healthy, "http://localhost:8080"]
  interval: 5s
  retries: 24

services:
  master:
    <<: *common
    command: [master]
    healthcheck: *health
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *common
    command: [worker]
    deploy: { replicas: 2 }
    healthcheck: *health
    depends_on:
      master: { condition: service_healthy }

  job:
    <<: *common
    command: [submit, auto, --warehouse, /store/warehouse]
    environment:
      XDG_CACHE_HOME: /store/cache # for the demo's reviews, which the workers have to see
    depends_on:
      worker: { condition: service_healthy }

  report:
    <<: *common
    command: [serve, /store/warehouse/report]
    healthcheck: *health
    ports: ["127.0.0.1:8000:8080"]
    depends_on:
      job: { condition: service_completed_successfully }

  # At its first start Airflow makes up a password for `admin`, and prints it in its log.
  airflow:
    <<: *common
    profiles: [airflow]
    build: { context: .., dockerfile: docker/Dockerfile, target: airflow }
    command: [airflow, standalone]
    environment:
      AIRFLOW_HOME: /store/airflow
      PREFSPARK_INPUT: /data
      PREFSPARK_WAREHOUSE: /store/warehouse
    healthcheck:
      <<: *health
      test: [CMD, /src/docker/start.sh, healthy, "http://localhost:8080/api/v2/monitor/health"]
    ports: ["127.0.0.1:8081:8080"]
    depends_on:
      worker: { condition: service_healthy }

volumes:
  store:
