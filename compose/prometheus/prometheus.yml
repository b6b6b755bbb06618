global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - recording.yml
  - alerts.yml

# A service's name resolves to all its replicas, so `--scale` needs no change here.
scrape_configs:
  - job_name: legato-gateway
    # Only an admin is shown the per-key series. The file is empty here, and compose fills in its copy.
    authorization: {credentials_file: admin-key}
    dns_sd_configs:
      - {names: [gateway], type: A, port: 8000, refresh_interval: 5s}
  - job_name: legato-talker
    dns_sd_configs:
      - {names: [talker], type: A, port: 9101, refresh_interval: 5s}
      - {names: [talker-2], type: A, port: 9101, refresh_interval: 30s}
  - job_name: legato-code2wav
    dns_sd_configs:
      - {names: [code2wav], type: A, port: 9102, refresh_interval: 5s}
      - {names: [code2wav-2], type: A, port: 9102, refresh_interval: 30s}
