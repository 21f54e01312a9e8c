# Kafka, InfluxDB, Grafana, the worker, the store, a demo replay and the page. See docs/kafka.md.

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-oxywatch: &oxywatch
  <<: *service
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  environment:
    OXYWATCH_KAFKA: kafka:19092
    OXYWATCH_METRICS_PORT: "9464"
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - from urllib.request import urlopen; urlopen("http://127.0.0.1:9464/readyz")
    interval: 10s
    start_period: 60s

services:
  kafka:
    <<: *service
    image: apache/kafka:4.1.1
    user: appuser
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  influxdb:
    <<: *service
    image: influxdb:2.7.12
    user: influxdb
    ports: ["127.0.0.1:8086:8086"]
    volumes: ["influxdb:/var/lib/influxdb2", "influxdb-config:/etc/influxdb2"]
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_ORG: oxywatch
      DOCKER_INFLUXDB_INIT_BUCKET: oxywatch
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD: ${INFLUX_PASSWORD:?copy .env.example to .env and fill it in}
      DOCKER_INFLUXDB_INIT_ADMIN_TOKEN: &token ${INFLUX_TOKEN:?copy .env.example to .env and fill it in}
      INFLUXD_REPORTING_DISABLED: "true"
      # At its default level it logs every query, with the pseudonyms filled in.
      INFLUXD_LOG_LEVEL: error
    healthcheck:
      test: [CMD, influx, ping, --host, "http://127.0.0.1:8086"]
      interval: 10s
      start_period: 60s

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    user: "472"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/oxywatch/dashboards:ro
    environment:
      INFLUX_TOKEN: *token
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?copy .env.example to .env and fill it in}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/oxywatch/dashboards/oxywatch-ward.json
      # Each of these would otherwise call out to the internet.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    depends_on:
      influxdb: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 60s

  # It does not wait for InfluxDB, because alerts must not.
  worker:
    <<: *oxywatch
    command: [worker]
    depends_on:
      kafka: {condition: service_healthy}

  store:
    <<: *oxywatch
    command: [store]
    environment:
      OXYWATCH_KAFKA: kafka:19092
      OXYWATCH_METRICS_PORT: "9464"
      OXYWATCH_INFLUX_URL: http://influxdb:8086
      OXYWATCH_INFLUX_TOKEN: *token
    depends_on:
      kafka: {condition: service_healthy}
      influxdb: {condition: service_healthy}

  # One simulated ward, twice: all at once, for full charts, and then at real speed.
  demo:
    <<: *oxywatch
    restart: "no"
    entrypoint: [sh, -ec]
    command:
      - |
        started=$$(date -u +%m%d-%H%M%S)
        oxywatch simulate ward --out /tmp/ward.jsonl
        oxywatch replay /tmp/ward.jsonl --speed max --run "demo-finished-$$started"
        echo "Open http://127.0.0.1:3000/d/oxywatch-ward?var-run=demo-finished-$$started"
        exec oxywatch replay /tmp/ward.jsonl --run "demo-playing-$$started"
    # A replay answers no probe, so this looks for its connection to the broker:
    # 4A94 is port 19092, and 01 is ESTABLISHED.
    healthcheck:
      test: [CMD, grep, -qs, ":4A94 01 ", /proc/net/tcp, /proc/net/tcp6]
      interval: 10s
      start_period: 60s
    depends_on:
      worker: {condition: service_healthy}

  # It starts only when named, since it refuses to run until someone has added a user.
  serve:
    <<: *oxywatch
    profiles: [page]
    ports: ["127.0.0.1:8050:8050"]
    volumes: ["page:/home/oxywatch"]
    environment:
      OXYWATCH_KAFKA: kafka:19092
      OXYWATCH_INFLUX_URL: http://influxdb:8086
      OXYWATCH_INFLUX_TOKEN: *token
      OXYWATCH_WEB_CERTIFICATE: certificate.pem
      OXYWATCH_WEB_KEY: key.pem
    # Docker's ports reach it from beyond its own loopback, so it needs a certificate.
    entrypoint:
      - sh
      - -ec
      - |
        test -f certificate.pem || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
          -nodes -days 825 -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1 \
          -keyout key.pem -out certificate.pem
        exec oxywatch "$$@"
      - oxywatch
    command: [serve, --bind, 0.0.0.0]
    healthcheck:
      test:
        - CMD
        - env
        - SSL_CERT_FILE=certificate.pem
        - python
        - -c
        - from urllib.request import urlopen; urlopen("https://127.0.0.1:8050/readyz")
      interval: 10s
      start_period: 60s
    depends_on:
      kafka: {condition: service_healthy}

volumes:
  page:
  kafka:
  influxdb:
  influxdb-config:
  grafana:
