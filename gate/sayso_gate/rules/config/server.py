"""The settings of the server itself: its addresses and its log."""

from sayso_gate.rules.callbacks import parse


def check_listen(address: str) -> str:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError('write a host and a port, like "127.0.0.1:8470"')
    return address


def as_origin(text: str) -> str:
    """As a browser writes it in an Origin header."""
    url = parse(text.strip().lower())
    if url.raw_path_qs != "/":
        raise ValueError('write only a scheme and a host, like "https://sayso.example.com"')
    return f"{url.scheme}://{url.host_port_subcomponent}"


def check_log_level(level: str) -> str:
    if level.lower() not in ("debug", "info", "warning", "error"):
        raise ValueError('write "debug", "info", "warning" or "error"')
    return level.lower()
