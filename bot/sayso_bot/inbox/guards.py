"""What keeps other sites away from the inbox: checks on Host and Origin, and the headers of every answer."""

from aiohttp import web

from sayso_gate.api.origins import is_own_host, is_own_origin
from sayso_gate.model.errors import Forbidden
from sayso_gate.rules.config import Config

READING = ("GET", "HEAD")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # A path may hold a secret. With `no-referrer`, browsers would also blank the Origin of our own forms.
    "Referrer-Policy": "strict-origin",
}


async def add_headers(http: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")


def require_own_site(http: web.Request, config: Config) -> None:
    if not is_own_host(http.host, config):
        raise Forbidden("wrong_host", "The inbox is not served under this name. To use it, set public_url to it.")
    # Browsers name the origin of every POST. Other programs need not, and still need the form's token.
    if http.method not in READING and not is_own_origin(http, config):
        raise Forbidden("wrong_origin", "This form came from another site, or from an address that is not public_url.")
