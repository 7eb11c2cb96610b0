"""A certificate that only the tests' browser trusts, and a real nginx that serves it with `deploy/nginx.conf`."""

import asyncio
import base64
import hashlib
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from tests.support.waiting import eventually

HOST = "sayso.test"

_KEY = ec.generate_private_key(ec.SECP256R1())
_PUBLIC = _KEY.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
# Merely ignoring certificate errors would switch off the cache, on which a browser's secret path rests.
TRUST = f"--ignore-certificate-errors-spki-list={base64.b64encode(hashlib.sha256(_PUBLIC).digest()).decode()}"

_SERVER = Path(__file__).parents[2] / "deploy/nginx.conf"
_SETTINGS = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    access_log access.log;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    include server.conf;
}
"""


def write_certificate(folder):
    name, now = x509.Name.from_rfc4514_string(f"CN={HOST}"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, _KEY.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
        .sign(_KEY, hashes.SHA256())
    )
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    (folder / "key.pem").write_bytes(_KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


@asynccontextmanager
async def running_nginx(program, folder, port, gate_url, directives=""):
    """Serves the gate at `https://HOST:port`, and keeps its `access.log` in `folder`."""
    write_certificate(folder)
    server = _SERVER.read_text().replace("listen 443 ssl;", f"listen 127.0.0.1:{port} ssl; {directives}")
    server = server.replace("/etc/sayso", str(folder)).replace("http://127.0.0.1:8470", gate_url)
    (folder / "server.conf").write_text(server.replace("sayso.example.com", HOST))
    (folder / "nginx.conf").write_text(_SETTINGS)
    nginx = await asyncio.create_subprocess_exec(program, "-p", folder, "-c", "nginx.conf", "-e", "stderr")
    try:
        await eventually(lambda: (folder / "nginx.pid").exists() or nginx.returncode)  # written once it listens
        assert nginx.returncode is None
        yield
    finally:
        with suppress(ProcessLookupError):
            nginx.kill()
        await nginx.wait()
