# The bot, for a Ray cluster that runs elsewhere. From the repository's root:
#
#   magpie bot setup --public-url https://magpie.example.com --output deploy/magpie-app
#   RAY_ADDRESS=http://head:8265 docker compose --file deploy/compose.yaml up --detach
#
# Put a proxy with TLS in front of port 8080. It needs to pass /webhook and /runs/.
name: magpie
services:
  bot:
    build: ..
    command:
      - bot
      - --data-dir=/data
      - --ray-address=${RAY_ADDRESS:?set RAY_ADDRESS to the URL of the Ray dashboard}
    env_file: magpie-app/magpie.env
    environment:
      MAGPIE_PRIVATE_KEY_FILE: /run/secrets/private-key
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:-}
    secrets: [private-key]
    volumes: ["data:/data"]
    ports: ["127.0.0.1:8080:8080"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # The key keeps the owner and the mode 0600 that it has on the host.
    cap_add: [DAC_OVERRIDE]
    init: true
    restart: unless-stopped
    stop_grace_period: 90s # more than --drain
secrets:
  private-key:
    file: magpie-app/private-key.pem
volumes:
  data:
