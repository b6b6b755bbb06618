"""The `api_keys` map. No message here quotes the file, since a slip can put a secret anywhere in it."""

import re

from legato.deploy.plan import ApiKey
from legato.deploy.tree import Node

_NAME = re.compile(r"\w[\w .@-]{0,63}")
_FORM = "write `NAME: {key: SECRET, max_streams: 20}`, with a space after each colon"


def read_api_keys(section: Node) -> dict[str, ApiKey]:
    keys: dict[str, ApiKey] = {}
    for name, entry in section.entries().items():
        if entry.value is None or not _NAME.fullmatch(name):
            unnamed = Node(None, entry.source, entry.line, section.key)
            raise unnamed.fault(f"an entry lacks its key, or its name is not a plain word; {_FORM}")
        key = _read_key(entry)
        if twin := next((other for other in keys if keys[other].key == key.key), None):
            raise entry.fault(f"has the same key as '{twin}'; each needs its own")
        keys[name] = key
    return keys


def _read_key(entry: Node) -> ApiKey:
    fields = {"key": entry.value} if isinstance(entry.value, str) else entry.plain()
    if not isinstance(fields, dict) or not fields.keys() <= {"key", "max_streams", "admin"}:
        raise entry.fault(f"takes only `key`, `max_streams` and `admin`; {_FORM}")
    key, max_streams = fields.get("key"), fields.get("max_streams")
    if not isinstance(key, str) or not re.fullmatch(r"[!-~]+", key.strip()):
        raise entry.fault("its key must be printable ASCII with no space, and not empty")
    if max_streams is not None and not re.fullmatch(r"[1-9][0-9]{0,8}", str(max_streams)):
        raise entry["max_streams"].fault("must be a whole number above 0")
    if (admin := str(fields.get("admin") or False).lower()) not in ("true", "false"):
        raise entry["admin"].fault("must be true or false")
    return ApiKey(key.strip(), None if max_streams is None else int(max_streams), admin=admin == "true")
