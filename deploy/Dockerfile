# From the repository's root: docker build -f deploy/Dockerfile -t sayso:0.2.0 .
#
# The image also runs alone, on the embedded Postgres. Mount a configuration with listen = "0.0.0.0:8470" in /etc/sayso
# and a volume on /var/lib/sayso, pass --init, and keep the image's user.

FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/sayso && /opt/sayso/bin/pip install --no-cache-dir --constraint constraints.txt '.[otel]'

FROM python:3.11-slim-bookworm
# A named account, since the embedded Postgres will not start under a user id that has no passwd entry.
RUN groupadd --gid 10001 sayso \
    && useradd --no-log-init --uid 10001 --gid sayso --home-dir /var/lib/sayso --shell /usr/sbin/nologin sayso \
    && install -d -o sayso -g sayso -m 0700 /var/lib/sayso
COPY --from=build /opt/sayso /opt/sayso
ENV PATH=/opt/sayso/bin:$PATH SAYSO_HOME=/var/lib/sayso
USER 10001:10001
VOLUME /var/lib/sayso
EXPOSE 8470
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8470); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
# Without --config, a first start would print a sign-in link into the container's log.
CMD ["sayso", "serve", "--config", "/etc/sayso/sayso.toml"]
