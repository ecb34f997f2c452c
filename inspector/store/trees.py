"""Stored values as trees that can be changed and packed again as they were. No object is loaded."""

import json
from typing import Any

import msgspec

from ..model.paths import StatePath
from ..model.previews import MASK
from .channels import OVERWRITE
from .decoding import ARRAY, MAX_OBJECT_DEPTH, SNAPSHOT


class Extension:
    """A stored object. It is no dataclass, which msgspec would pack as a dict."""

    def __init__(self, code: int, payload: Any) -> None:
        self.code = code
        self.payload = payload


def blanked(tree: Any, path: StatePath) -> Any:
    """`tree` with MASK at `path`, looking through the wrappers of objects, snapshots and Overwrite."""
    if not path:
        return MASK
    if isinstance(tree, Extension):
        if tree.code == SNAPSHOT:
            return Extension(tree.code, blanked(tree.payload, path))
        if tree.code >= ARRAY:
            return MASK
        module, kind, content, *rest = tree.payload
        inner = ("value", *path) if kind == "Overwrite" else path
        return Extension(tree.code, [module, kind, blanked(content, inner), *rest])
    key = path[0]
    if isinstance(tree, dict):
        if key in tree:
            return tree | {key: blanked(tree[key], path[1:])}
        wrapper = "kwargs" if "lc" in tree else OVERWRITE
        if wrapper in tree:
            return tree | {wrapper: blanked(tree[wrapper], path)}
    elif isinstance(tree, list) and isinstance(key, int) and -len(tree) <= key < len(tree):
        tree = list(tree)
        tree[key] = blanked(tree[key], path[1:])
    return tree


def unpack(tag: str | None, data: bytes | memoryview, depth: int = 0) -> Any:
    if tag == "json":
        return json.loads(bytes(data))
    if tag != "msgpack" or depth > MAX_OBJECT_DEPTH:
        raise ValueError(tag)
    msgspec.msgpack.decode(data, type=msgspec.Raw)  # proves the lengths in the headers
    return msgspec.msgpack.decode(data, ext_hook=lambda code, inner: Extension(code, unpack(tag, inner, depth + 1)))


def pack(tag: str | None, tree: Any) -> tuple[str, bytes]:
    if tag == "json":
        return tag, json.dumps(tree).encode()
    if tag in ("bytes", "bytearray") and isinstance(tree, bytes):
        return tag, tree
    return "msgpack", _encode(tree)


def _encode(tree: Any) -> bytes:
    return msgspec.msgpack.encode(tree, enc_hook=lambda item: msgspec.msgpack.Ext(item.code, _encode(item.payload)))
