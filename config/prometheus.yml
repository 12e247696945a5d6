# For the compose stack's profile `prometheus`. Elsewhere, change the target and the token's file.
global:
  scrape_interval: 15s

scrape_configs:
  - job_name: sensorhub
    authorization:
      credentials_file: /token/value # read at each scrape, so a new token needs no restart
    static_configs:
      - targets: [gateway:8080]
