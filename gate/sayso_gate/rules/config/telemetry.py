"""The `[telemetry]` table: where spans are sent."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from sayso_gate.rules.config.calls import check_upstream_url
from sayso_gate.rules.config.values import Secret, Section


def _as_traces_url(text: str) -> str:
    """A bare address gets OTLP's standard path."""
    url = urlsplit(check_upstream_url(text))
    return text if url.path.strip("/") else url._replace(path="/v1/traces").geturl()


def _check_headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII):
            raise ValueError('write each name in letters, digits and hyphens, like { x-api-key = "env:COLLECTOR_KEY" }')
        if not re.fullmatch(r"[ -~]+", value.get_secret_value()):
            raise ValueError(f"the value of {name} must be one line of ASCII")
    return headers


class Telemetry(Section):
    endpoint: Annotated[str, AfterValidator(_as_traces_url)]
    headers: Annotated[dict[str, Secret], AfterValidator(_check_headers)] = {}
    service_name: str = Field(default="sayso", min_length=1)
