"""The inbox's cookies, and the secret path that keeps a browser's sign-in from other servers on the same host.

A browser sends a cookie to every port of a host, but only below the cookie's path. So each browser gets the inbox
below a path of its own, `/inbox/~SECRET`, which the gate names once: in a redirect that the browser caches. A cache,
unlike a cookie jar, tells ports apart. A plain `/inbox` address leads the browser through that redirect again.

Other HTTP clients go only where they are told to, and keep the plain addresses.
"""

import re
from datetime import timedelta

from aiohttp import web

from sayso_gate.services import Services

ROOT = "/inbox"
SECRET_STEP = "/~{secret:[0-9a-f]+}"
SERVICES = web.AppKey("services", Services)

SIGN_IN_COOKIE = "sayso_sign_in"  # at the plain addresses
BROWSER_COOKIE = "sayso_browser"  # below a secret path
TICKET_COOKIE = "sayso_spent_ticket"  # says which cached redirect is this browser's, and opens nothing
WANTED_COOKIE = "sayso_wanted"  # the page to show after that redirect, or after signing in
MOMENT = timedelta(minutes=1)
_WANTED_LIFE = timedelta(hours=1)  # long enough to fetch a sign-in link
_BELOW_ROOT = re.compile(r"[/?][!-~]*")
FROM_HERE = ("none", "same-origin")  # as `Sec-Fetch-Site` calls a bookmark, and one of our own pages

# A request's text cannot match, as its quotes are escaped. Nor can a field's value, which is no such attribute.
# It starts with rare, fixed text and looks back for the name, which is far quicker on a page of megabytes.
_IN_LINK = "|".join(f'(?<= {name}="{ROOT})' for name in ("href", "action", "formaction", "data-live"))
_LINK = re.compile(f'="{ROOT}(?:{_IN_LINK})(?!/static/|/enter/)')


def root_of(http: web.Request) -> str:
    return f"{ROOT}/~{http.match_info['secret']}" if "secret" in http.match_info else ROOT


def sign_in_cookie_of(http: web.Request) -> str:
    return SIGN_IN_COOKIE if root_of(http) == ROOT else BROWSER_COOKIE


def is_browser(http: web.Request) -> bool:
    """Browsers leave `Sec-Fetch-*` out on a plain LAN address, but all of them send these."""
    return "Upgrade-Insecure-Requests" in http.headers or http.headers.get("User-Agent", "").startswith("Mozilla/")


def is_opening(http: web.Request) -> bool:
    """Whether a browser wants a page to show, and not something for a script."""
    return http.method == "GET" and is_browser(http) and "text/html" in http.headers.get("Accept", "")


def remember(http: web.Request, response: web.Response, below_root: str) -> None:
    set_cookie(http, response, WANTED_COOKIE, below_root, _WANTED_LIFE, ROOT)


def remembered(http: web.Request) -> str:
    """Always one of the inbox's own addresses, whatever the cookie holds."""
    wanted = http.cookies.get(WANTED_COOKIE, "")
    return ROOT + wanted if _BELOW_ROOT.fullmatch(wanted) and ".." not in wanted else ROOT


def set_cookie(http: web.Request, response: web.Response, name: str, value: str, life: timedelta, path: str) -> None:
    """Lax, so that a link in a chat opens signed in. The path keeps it from the API."""
    secure = (http.app[SERVICES].rights.config.public_url or "").startswith("https:")
    seconds = int(life.total_seconds())
    response.set_cookie(name, value, max_age=seconds, path=path, httponly=True, samesite="Lax", secure=secure)


def keep_below(root: str, response: web.StreamResponse) -> None:
    """Pages are written with plain addresses. This moves their links, forms and redirects below `root`."""
    if root == ROOT:
        return
    location = response.headers.get("Location", "")
    if location.startswith(ROOT) and not location.startswith(f"{ROOT}/enter/"):
        response.headers["Location"] = root + location.removeprefix(ROOT)
    if isinstance(response, web.Response) and response.content_type == "text/html":
        response.text = _LINK.sub(f'="{root}', response.text or "")
