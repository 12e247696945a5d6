# docker compose up --build --detach     the gateway, and simulated sensors on the hub `demo`
# docker compose run --rm sign-in        prints a link that signs a browser in, now or on any later day
#
# To change something, write these in a file named .env beside this one. docs/deploy.md has the rest.
#
#   SENSORHUB_DEMO=0                     no simulated sensors
#   SENSORHUB_ADDRESS=0.0.0.0            let devices on your network connect
#   COMPOSE_PROFILES=proxy,prometheus    add HTTPS, and Prometheus
#
# Or a cluster of three gateways, with none of the above:
#
#   docker compose --profile cluster up --build --detach balancer
#   docker compose run --rm cluster-sign-in

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # which rotates

# A job that ends at once. It hands a service a token, so that the service needs no access to the data.
x-token-maker: &token-maker
  <<: *confined
  build: .
  depends_on: [gateway]
  network_mode: none
  healthcheck: { disable: true }
  entrypoint: [sh, -c, 'gateway token create --replace "$$@" > /token/new && mv /token/new /token/value', sh]

services:
  gateway:
    <<: *confined
    build: .
    restart: unless-stopped
    environment:
      GATEWAY_CONFIG: /etc/sensorhub/gateway.toml
      GATEWAY_TRUSTED_PROXIES: &proxy-address ${SENSORHUB_NETWORK:-10.213.87}.2
      GATEWAY_TLS_KEEP_PLAIN: "true" # the other services need the plain port, and `ports` decides who else gets it
    ports:
      - ${SENSORHUB_ADDRESS:-127.0.0.1}:${SENSORHUB_PORT:-8080}:8080
      - ${SENSORHUB_ADDRESS:-127.0.0.1}:${SENSORHUB_MQTT_PORT:-1883}:1883
    volumes:
      - data:/data
      - ./config:/etc/sensorhub:ro
    healthcheck: &gateway-health
      test:
        - CMD
        - python3
        - -c
        - |
          import http.client
          gateway = http.client.HTTPConnection("127.0.0.1:8080")
          gateway.request("GET", "/healthz")
          answer = gateway.getresponse()
          print(answer.read().decode())
          exit(answer.status != 200)
      interval: 15s
      timeout: 10s
      start_period: 60s

  sign-in:
    <<: *confined
    profiles: [sign-in] # so that `up` leaves it out
    build: .
    network_mode: none
    healthcheck: { disable: true }
    volumes:
      - data:/data
    command:
      - sh
      - -ec
      - |
        token=$$(gateway token create "browser-$$(date +%Y%m%d-%H%M%S)" --role admin)
        [ "${SENSORHUB_DEMO:-1}" = 0 ] || hub="&hub=demo"
        echo "http://127.0.0.1:${SENSORHUB_PORT:-8080}/?token=$$token$$hub"

  fleet-token:
    <<: *token-maker
    deploy: &unless-demo-is-off
      replicas: ${SENSORHUB_DEMO:-1}
    command: [demo-fleet, --role, device, --hub, demo, --topics, "#"]
    volumes:
      - data:/data
      - fleet-token:/token

  fleet:
    <<: *confined
    deploy: *unless-demo-is-off
    build: .
    restart: unless-stopped # also when its token has been replaced
    depends_on:
      gateway: { condition: service_healthy }
      fleet-token: { condition: service_completed_successfully }
    healthcheck: { disable: true }
    environment:
      GATEWAY_URL: http://gateway:8080
    volumes:
      - fleet-token:/token:ro
    command:
      - sh
      - -ec
      - |
        echo "To see these sensors, open the link from: docker compose run --rm sign-in"
        GATEWAY_TOKEN=$$(cat /token/value) exec gateway simulate --hub demo --history 7

  proxy:
    <<: *confined
    profiles: [proxy]
    image: caddy:2
    restart: unless-stopped
    cap_add: [NET_BIND_SERVICE]
    command: [caddy, run, --config, /etc/caddy/Caddyfile, --adapter, caddyfile]
    environment:
      SENSORHUB_DOMAIN: ${SENSORHUB_DOMAIN:-localhost}
      XDG_DATA_HOME: /data
    networks:
      default:
        ipv4_address: *proxy-address
    ports:
      - ${SENSORHUB_PROXY_ADDRESS:-127.0.0.1}:80:80
      - ${SENSORHUB_PROXY_ADDRESS:-127.0.0.1}:443:443
    volumes:
      - ./config/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data

  prometheus-token:
    <<: *token-maker
    profiles: [prometheus]
    command: [prometheus, --role, viewer]
    volumes:
      - data:/data
      - prometheus-token:/token

  prometheus:
    <<: *confined
    profiles: [prometheus]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    depends_on:
      prometheus-token: { condition: service_completed_successfully }
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    ports:
      - 127.0.0.1:${SENSORHUB_PROMETHEUS_PORT:-9090}:9090 # always loopback: it asks for no password
    volumes:
      - ./config/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - prometheus-token:/token:ro
      - prometheus:/prometheus

  # The cluster. Starting `balancer` starts all of it.

  nats-password: # made once, and kept
    <<: *confined
    profiles: [cluster]
    build: .
    network_mode: none
    healthcheck: { disable: true }
    volumes:
      - nats-password:/token
    command:
      - sh
      - -ec
      - |
        [ ! -s /token/value ] || exit 0
        # A letter first, or NATS would read it as a number.
        python3 -c 'import secrets; print("p" + secrets.token_hex(24))' > /token/new
        mv /token/new /token/value

  nats-1: &nats
    <<: *confined
    profiles: [cluster]
    image: nats:2.15-alpine
    user: "65534:65534"
    restart: unless-stopped
    depends_on:
      nats-password: { condition: service_completed_successfully }
    networks: [nats]
    environment: { NATS_NAME: nats-1 }
    # A new volume is like the folder that it covers, and in this image an ordinary user can write to /var/tmp.
    volumes: ["nats-1:/var/tmp", &password "nats-password:/token:ro", &nats-conf "./config/nats.conf:/etc/nats.conf:ro"]
    command:
      - sh
      - -ec
      - |
        export NATS_PASSWORD="$$(cat /token/value)"
        at="nats://gateway:$$NATS_PASSWORD@"
        export NATS_ROUTES="[$${at}nats-1:6222, $${at}nats-2:6222, $${at}nats-3:6222]"
        exec nats-server --config /etc/nats.conf
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, "-", "http://127.0.0.1:8222/healthz"]
      interval: 15s
      start_period: 60s

  nats-2:
    <<: *nats
    environment: { NATS_NAME: nats-2 }
    volumes: ["nats-2:/var/tmp", *password, *nats-conf]

  nats-3:
    <<: *nats
    environment: { NATS_NAME: nats-3 }
    volumes: ["nats-3:/var/tmp", *password, *nats-conf]

  node-1: &node
    <<: *confined
    profiles: [cluster]
    build: .
    restart: unless-stopped
    depends_on: [nats-1, nats-2, nats-3]
    networks: [balanced, nats]
    environment:
      GATEWAY_CONFIG: /etc/sensorhub/gateway.toml
      GATEWAY_TRUSTED_PROXIES: &balancer-address ${SENSORHUB_CLUSTER_NETWORK:-10.213.88}.2
      GATEWAY_TLS_KEEP_PLAIN: "true"
    volumes: ["node-1:/data", *password, &config "./config:/etc/sensorhub:ro"]
    entrypoint: &in-the-cluster
      - sh
      - -ec
      - |
        at="nats://gateway:$$(cat /token/value)@"
        GATEWAY_CLUSTER="$${at}nats-1:4222,$${at}nats-2:4222,$${at}nats-3:4222" exec "$$@"
      - sh
    command: [gateway, serve]
    healthcheck: *gateway-health

  node-2:
    <<: *node
    volumes: ["node-2:/data", *password, *config]

  node-3:
    <<: *node
    volumes: ["node-3:/data", *password, *config]

  balancer:
    <<: *confined
    profiles: [cluster]
    image: haproxy:3.2-alpine
    user: "65534:65534"
    restart: unless-stopped
    depends_on:
      node-1: { condition: service_healthy }
      node-2: { condition: service_healthy }
      node-3: { condition: service_healthy }
    networks:
      balanced:
        ipv4_address: *balancer-address
    ports:
      - ${SENSORHUB_CLUSTER_ADDRESS:-127.0.0.1}:${SENSORHUB_CLUSTER_PORT:-8081}:8080
      - ${SENSORHUB_CLUSTER_ADDRESS:-127.0.0.1}:${SENSORHUB_CLUSTER_MQTT_PORT:-1884}:1883
    volumes:
      - ./config/haproxy.cfg:/etc/haproxy.cfg:ro
    command: [haproxy, -db, -f, /etc/haproxy.cfg]
    healthcheck:
      test: [CMD, wget, -q, -Y, "off", -O, "-", "http://127.0.0.1:8080/healthz"]
      interval: 15s

  cluster-sign-in:
    <<: *confined
    profiles: [sign-in]
    build: .
    networks: [nats]
    healthcheck: { disable: true }
    volumes: [*password]
    entrypoint: *in-the-cluster
    command:
      - sh
      - -ec
      - |
        token=$$(gateway token create "browser-$$(date +%Y%m%d-%H%M%S)" --role admin)
        echo "http://127.0.0.1:${SENSORHUB_CLUSTER_PORT:-8081}/?token=$$token"

networks:
  # The proxy has a fixed address, outside the range that others get, so that the gateway trusts it alone.
  default:
    ipam:
      config:
        - subnet: ${SENSORHUB_NETWORK:-10.213.87}.0/24
          gateway: ${SENSORHUB_NETWORK:-10.213.87}.1
          ip_range: ${SENSORHUB_NETWORK:-10.213.87}.128/25
  # The same for the cluster's balancer.
  balanced:
    ipam:
      config:
        - subnet: ${SENSORHUB_CLUSTER_NETWORK:-10.213.88}.0/24
          gateway: ${SENSORHUB_CLUSTER_NETWORK:-10.213.88}.1
          ip_range: ${SENSORHUB_CLUSTER_NETWORK:-10.213.88}.128/25
  nats:
    internal: true

volumes:
  data:
  certificates:
  fleet-token:
  nats-1:
  nats-2:
  nats-3:
  nats-password:
  node-1:
  node-2:
  node-3:
  prometheus:
  prometheus-token:
