"""A reviewer's calls on batches and questions."""

import json
from collections.abc import Sequence

from sayso.records import Json, Request
from sayso.routes import Routes, path_of, without_none
from sayso.steps import Steps

_BATCHES = "/v1/batches"


class Reviewing(Routes):
    def get_batch(self, batch_id: str) -> Steps[Json]:
        """Return the batch's `id`, `digest` and `summary`, and the `items` that this key may read."""
        return self._link.exchange("GET", path_of(batch_id, _BATCHES))

    def decide_batch(
        self, batch_id: str, verb: str, *, digest: str, leave: Sequence[str] = (), comment: str | None = None
    ) -> Steps[Json]:
        """Approve or reject its pending items with a reviewer's key, except for the ids in `leave`."""
        vote = {"verb": verb, "digest": digest, "except": list(leave), "comment": comment}
        return self._send(f"{path_of(batch_id, _BATCHES)}/decisions", vote)

    def answer(
        self, question: Request | str, choices: Sequence[str] = (), text: str | None = None, *, decline: bool = False
    ) -> Steps[Request]:
        """Answer a question with a reviewer's key, or decline to."""
        reply = {"choices": list(choices), "text": text, "decline": decline}
        return Request((yield from self._send(f"{path_of(question, '/v1/questions')}/answers", reply)))

    def _send(self, path: str, body: Json) -> Steps[Json]:
        return self._link.exchange("POST", path, json.dumps(without_none(body)).encode())
