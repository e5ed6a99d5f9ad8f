"""The NATS protocol by hand, for saying what no client library would."""

import json
import socket
from urllib.parse import urlsplit


def publication(subject, data, reply=b"", headers=None):
    if headers is None:
        return b"PUB %s %s %d\r\n%s\r\n" % (subject.encode(), reply, len(data), data)
    sizes = len(headers), len(headers) + len(data)
    return b"HPUB %s %s %d %d\r\n%s%s\r\n" % (subject.encode(), reply, *sizes, headers, data)


class Wire:
    def __init__(self, url, credential=None):
        address = urlsplit(f"//{url}")
        self._socket = socket.create_connection((address.hostname, address.port), timeout=60)
        self._lines = self._socket.makefile("rb")
        nonce = json.loads(self._lines.readline().removeprefix(b"INFO")).get("nonce")
        login = {"jwt": credential.jwt, "sig": credential.sign(nonce).decode()} if credential else {}
        options = json.dumps({"verbose": False, "headers": True, **login})
        self.welcome = self.say(f"CONNECT {options}\r\n".encode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._lines.close()
        self._socket.close()

    def say(self, commands=b""):
        """Returns all that the bus sent by the time it had dealt with them."""
        self._socket.sendall(commands + b"PING\r\n")
        heard = []
        for line in self._lines:
            if line == b"PONG\r\n":
                break
            if line == b"PING\r\n":
                self._socket.sendall(b"PONG\r\n")
            else:
                heard.append(line)
            if b"Authorization Violation" in line:
                break
        return b"".join(heard)
