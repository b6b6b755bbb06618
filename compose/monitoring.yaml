services:
  prometheus:
    image: ${LEGATO_PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    restart: unless-stopped
    environment:
      LEGATO_METRICS_KEY: ${LEGATO_METRICS_KEY:-${LEGATO_API_KEY:-}}
    entrypoint: [sh, -ec]
    command:
      # Prometheus takes a key only from a file, so it runs on a copy of its folder that has one.
      # LEGATO_API_KEY may hold several keys, with spaces between them.
      - |
        config=$$(mktemp -d)
        cp -R /etc/prometheus/* "$$config"
        printf %s "$${LEGATO_METRICS_KEY%% *}" > "$$config/admin-key"
        exec prometheus --config.file="$$config/prometheus.yml" --storage.tsdb.path=/prometheus
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: ${LEGATO_GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    restart: unless-stopped
    environment:
      # Anyone who reaches the port may look; there is no account, so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/legato.json
    ports:
      - ${LEGATO_GRAFANA_BIND:-127.0.0.1}:${LEGATO_GRAFANA_PORT:-3000}:3000
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  prometheus:
