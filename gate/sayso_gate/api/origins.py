"""Tells the gate's own addresses from those of other sites, whose pages a browser may be running."""

from ipaddress import ip_address

from aiohttp import web
from yarl import URL

from sayso_gate.rules.config import Config


def is_own_origin(http: web.Request, config: Config) -> bool:
    """True without the header, which only browsers must send."""
    origin = http.headers.get("Origin")
    return origin in (None, config.public_url) or (
        origin == f"http://{http.host}".lower() and is_own_host(http.host, config)
    )


def is_own_host(header: str, config: Config) -> bool:
    """DNS rebinding needs a name that someone else controls, so a bare address is safe."""
    names = {"localhost", config.bind[0].lower(), config.public_url and URL(config.public_url).raw_host}
    try:
        host = URL(f"http://{header}").raw_host or ""
        return host in names or bool(ip_address(host))
    except ValueError:
        return False
