"""`python -m sayso_bot.demo.payments KEY_FILE`: the stand-in payment service, for trying the gate's calls by hand."""

import asyncio
import os
import secrets
from pathlib import Path

import click
from aiohttp import web

from sayso_bot.cli.operator import clean_failures
from sayso_bot.cli.terminal import Failure
from sayso_bot.demo.standins.payments import PaymentService
from sayso_bot.server.state import write_private


@click.command()
@click.argument("key_file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--port", type=click.IntRange(1, 65535), default=8471, show_default=True, help="The port on 127.0.0.1.")
def main(key_file: Path, port: int) -> None:
    """Play a payment service, and print each call that it gets. No money moves.

    It accepts only the key in KEY_FILE. If there is no such file, it saves a new key there.
    """
    try:
        if not key_file.exists():
            with clean_failures():
                write_private(key_file, secrets.token_hex(16), advice="Name a file in a folder of your own.")
        key = key_file.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise Failure(f"Cannot use {key_file}: {error.strerror}.") from None
    try:
        asyncio.run(_serve(PaymentService(key, port)))
    except KeyboardInterrupt:
        return  # the usual way to stop it
    except OSError as error:
        raise Failure(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from None


async def _serve(service: PaymentService) -> None:
    async def refund_and_print(request: web.Request) -> web.StreamResponse:
        response = await service.refund(request)
        click.echo(f"{request.method} {request.raw_path} {await request.text()} -> {response.status}")
        return response

    service.reply = refund_and_print
    async with service:
        click.echo(f"The stand-in payment service is listening on {service.url}")
        await asyncio.Event().wait()


if __name__ == "__main__":
    main()
