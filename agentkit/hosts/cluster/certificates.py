"""Creating a private authority, and the one certificate that all members of a cluster share.

Dask gives each holder of a certificate the same rights, so one for each role would protect nothing.
The authority's key is never written: no further certificate can be made.
"""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from agentkit.core.errors import UsageError
from agentkit.files import private_folder, write_atomically
from agentkit.hosts.cluster.access import Certificates

_PEM = serialization.Encoding.PEM
_CLOCK_SKEW = timedelta(days=1)
_AUTHORITY = "agentkit cluster authority"


def create(files: Certificates, days: int) -> None:
    """Write the authority's certificate, and the members' certificate and key."""
    for file in files.files:
        if file.exists():
            hint = f"to replace the certificates, remove {files.folder} on every machine first"
            raise UsageError("certificates-exist", f"{file} already exists", hint)
    signer = ec.generate_private_key(ec.SECP256R1())
    key = ec.generate_private_key(ec.SECP256R1())
    signs_only = x509.KeyUsage(
        key_cert_sign=True,
        crl_sign=True,
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    authority = (
        _unsigned(_AUTHORITY, signer, signer, days)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_only, critical=True)
    )
    server_and_client = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    member = (
        _unsigned("agentkit cluster member", key, signer, days)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage(server_and_client), critical=False)
    )
    private_folder(files.folder)
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    write_atomically(files.key, key.private_bytes(_PEM, *plain))
    for file, unsigned in ((files.certificate, member), (files.authority, authority)):
        write_atomically(file, unsigned.sign(signer, hashes.SHA256()).public_bytes(_PEM))


def _unsigned(
    name: str, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    return (
        x509.CertificateBuilder()
        .subject_name(_common_name(name))
        .issuer_name(_common_name(_AUTHORITY))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(issuer, critical=False)
    )


def _common_name(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
