"""An archive has a name in the place of each key and token, and gets new ones whenever it is unpacked."""

import json
import re
import secrets
import tempfile
from pathlib import Path

from e2e.released.trees import Item
from lab.system import run

SECRET_FILE = re.compile(r"computer/state/(machines/\w+/(client|host)(\.pub)?|runs/\w+/jupyter-token)")
PLACEHOLDER = re.compile(rb"<<([\w/.-]+) quoted (\d) times>>")
MOST_QUOTINGS = 2  # user data is JSON, and is itself kept in JSON


def take_out(items: list[Item]) -> list[Item]:
    placeholders = {
        _quoted(item.content.strip(), times): f"<<{item.header.name} quoted {times} times>>".encode()
        for item in items
        if SECRET_FILE.fullmatch(item.header.name)
        for times in reversed(range(MOST_QUOTINGS + 1))
    }
    anywhere = re.compile(b"|".join(map(re.escape, placeholders)))
    return [Item(item.header, anywhere.sub(lambda found: placeholders[found[0]], item.content)) for item in items]


def put_in(items: list[Item]) -> list[Item]:
    made: dict[str, bytes] = {}
    for name in (item.header.name for item in items if SECRET_FILE.fullmatch(item.header.name)):
        if name.endswith("token"):
            made[name] = secrets.token_hex(24).encode()
        elif not name.endswith(".pub"):
            made[name], made[f"{name}.pub"] = _key_pair()

    def secret(found: re.Match[bytes]) -> bytes:
        return _quoted(made[found[1].decode()], int(found[2]))

    return [Item(item.header, PLACEHOLDER.sub(secret, item.content)) for item in items]


def _quoted(text: bytes, times: int) -> bytes:
    return _quoted(json.dumps(text.decode())[1:-1].encode(), times - 1) if times else text


def _key_pair() -> tuple[bytes, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "rrun", "-f", f"{folder}/key")
        return Path(folder, "key").read_bytes().strip(), Path(folder, "key.pub").read_bytes().strip()
