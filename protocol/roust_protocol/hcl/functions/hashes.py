"""Hashes, ciphers and UUIDs."""

import hashlib
import uuid
from contextlib import suppress

from roust_protocol.errors import quoted
from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.functions.encoding import bytes_of_base64, text_of

_NAMESPACES = {
    "dns": uuid.NAMESPACE_DNS,
    "url": uuid.NAMESPACE_URL,
    "oid": uuid.NAMESPACE_OID,
    "x500": uuid.NAMESPACE_X500,
}
_BCRYPT_COSTS = range(4, 32)
_STEPS_PER_BCRYPT_ROUND = 25
_MAX_KEY_BITS = 4096
_RSA_STEPS = 100_000
_KEY_HEADER = b"-----BEGIN RSA PRIVATE KEY-----"


def md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def sha1(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def sha512(text: str) -> str:
    return hashlib.sha512(text.encode()).hexdigest()


def uuidv4() -> str:
    return str(uuid.uuid4())


def uuidv5(namespace: str, name: str) -> str:
    try:
        space = _NAMESPACES.get(namespace) or uuid.UUID(namespace)
    except ValueError:
        raise ValueError(f"{quoted(namespace)} is not a UUID, nor one of {', '.join(_NAMESPACES)}") from None
    return str(uuid.uuid5(space, name))


def bcrypt(text: str, cost: int = 10, *, budget: Budget) -> str:
    from bcrypt import gensalt, hashpw

    cost = cost if cost >= _BCRYPT_COSTS.start else 10
    if cost not in _BCRYPT_COSTS:
        raise ValueError(f"the cost is at most {_BCRYPT_COSTS[-1]}")
    if len(text.encode()) > 72:
        raise ValueError("it hashes at most 72 bytes")
    budget.spend(_STEPS_PER_BCRYPT_ROUND << cost)
    return hashpw(text.encode(), gensalt(cost, prefix=b"2a")).decode()


def rsadecrypt(ciphertext: str, private_key: str, *, budget: Budget) -> str:
    from cryptography.hazmat.primitives.asymmetric import padding, rsa
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    budget.spend(_RSA_STEPS)
    pem, key = private_key.strip().encode(), None
    with suppress(ValueError, TypeError):
        if pem.startswith(_KEY_HEADER) and pem.count(b"BEGIN") == 1:
            key = load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True)
    if not isinstance(key, rsa.RSAPrivateKey):
        raise ValueError(f"the key must be PEM that starts {_KEY_HEADER.decode()}, with no passphrase")
    # The key is validated only once its size is known, since testing a huge prime could take hours.
    numbers = key.private_numbers()
    if key.key_size > _MAX_KEY_BITS or max(numbers.p, numbers.q).bit_length() > _MAX_KEY_BITS // 2:
        raise ValueError(f"the key may have at most {_MAX_KEY_BITS} bits")
    data = numbers.private_key().decrypt(bytes_of_base64(ciphertext), padding.PKCS1v15())
    return text_of(data, "what this key decrypts")
