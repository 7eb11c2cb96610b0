# One gate and its Postgres. In this folder, make the three secrets, start both, and get a link to the inbox:
#
#   (umask 077; for name in POSTGRES_PASSWORD SAYSO_SECRET_KEY SAYSO_AGENT_KEY; do
#     echo "$name=$(openssl rand -hex 32)"; done > .env)
#   docker compose up --build --detach --wait
#   docker compose exec gate sayso link --config /etc/sayso/sayso.toml
#
# Back up .env, since the database is useless without SAYSO_SECRET_KEY. After changing config/sayso.toml, run:
#
#   docker compose exec gate sayso reload --config /etc/sayso/sayso.toml
name: sayso

services:
  gate:
    image: sayso:0.2.0
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    environment:
      SAYSO_DATABASE: postgresql://sayso:${POSTGRES_PASSWORD:?set it in .env}@postgres/sayso
      SAYSO_SECRET_KEY: ${SAYSO_SECRET_KEY:?set it in .env}
      SAYSO_AGENT_KEY: ${SAYSO_AGENT_KEY:?set it in .env}
    volumes:
      - ./config:/etc/sayso:ro # the folder, so that a reload sees a file that an editor has replaced
      - home:/var/lib/sayso
    ports:
      - 127.0.0.1:8470:8470
    networks: [default, database]
    depends_on:
      postgres:
        condition: service_healthy
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    # A failed statement's message can quote its values.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic]
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sayso]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  database:
    internal: true

volumes:
  home:
  postgres:
