"""E-mail addresses, by which a request can say for whom it is made.

Taking a reviewer for a stranger would let them approve their own request. So only the plainest form is an address:
no display name, quotes or comments, and only ASCII, since other letters can look like a reviewer's and compare unequal.
"""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

_ADDRESS = re.compile(r"\w[\w'+-]*(\.[\w'+-]+)*@[a-z0-9-]+(\.[a-z0-9-]+)+", re.ASCII | re.IGNORECASE)


def address_in(text: str | None) -> str | None:
    """In lower case and without stray spaces. None if the text is anything but one address."""
    address = (text or "").replace("\ufeff", " ").strip()
    return address.lower() if _ADDRESS.fullmatch(address) else None


def mailbox_of(text: str | None) -> str | None:
    """What is left of an address without its `+tag` and the dots before the `@`, which many mail servers ignore."""
    if (address := address_in(text)) is None:
        return None
    local, _, domain = address.partition("@")
    return f"{local.partition('+')[0].replace('.', '')}@{domain}"


def _check_address(text: str) -> str:
    if address := address_in(text):
        return address
    raise ValueError('write a plain e-mail address in ASCII, like "dana@example.com"')


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Addresses = Annotated[tuple[Annotated[str, AfterValidator(_check_address)], ...], BeforeValidator(_as_list)]
