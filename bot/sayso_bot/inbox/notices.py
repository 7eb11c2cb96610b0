"""The line that tells the next page what a form has just done. It is encrypted, so no link can put words there."""

import msgspec
from msgspec.structs import replace

from sayso_gate.model.request import Status
from sayso_gate.services import Services

_LONGEST = 400  # characters of each text, so that both fit a cookie


class Answered(msgspec.Struct, frozen=True):
    id: str
    revision: int
    gist: str


class Notice(msgspec.Struct, frozen=True):
    text: str
    about: Answered | None = None


def encrypt_notice(services: Services, notice: Notice, owner: str) -> str:
    about = notice.about and replace(notice.about, gist=notice.about.gist[:_LONGEST])
    plain = msgspec.json.encode(Notice(notice.text[:_LONGEST], about))
    return services.keys.cipher.encrypt(plain, owner).hex()


async def decrypt_notice(services: Services, encrypted: str, owner: str) -> Notice | None:
    """A request can change between an answer and the next page, and "Approved" must not stand above its new card."""
    try:
        notice = msgspec.json.decode(services.keys.cipher.decrypt(bytes.fromhex(encrypted), owner) or b"", type=Notice)
    except ValueError:
        return None
    if notice.about:
        for request in await services.requests.outlines([notice.about.id]):
            if request.status is Status.STALE or request.revision != notice.about.revision:
                return replace(notice, text="The request has changed since you answered, so your answer has lapsed.")
    return notice
