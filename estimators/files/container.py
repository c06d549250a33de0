"""A tree of JSON values and arrays as the bytes of one file. docs/files.md has the layout."""

import hashlib
import json
import struct
from typing import Any, BinaryIO

import numpy as np

from .limits import MAX_JSON_BYTES, MAX_NESTING, Budget
from .migrations import check_version
from .planes import Blocks, write_array, write_block

MAGIC = b"\x89HEADWD\n"
HEADER = struct.Struct("<8sIQQ")  # magic, version, and the lengths of the body and of the JSON
CHECKSUM_SIZE = 32
ARRAY = "$array"  # which is no attribute's name
JSON_GROWTH = 32  # bytes of Python objects that a byte of JSON can become


def write_tree(tree: Any, version: int) -> list[bytes]:
    """Return the parts of the file."""
    body: list[bytes] = []
    arrays: list[bytes] = []
    text = json.dumps(
        tree,
        default=lambda array: {ARRAY: write_array(array, arrays)},
        ensure_ascii=False,
        allow_nan=False,
        separators=(",", ":"),
    ).encode(errors="surrogatepass")
    _check_json_size(len(text))
    _check_nesting(text)
    write_block(text, body)
    body += arrays
    parts = [HEADER.pack(MAGIC, version, sum(map(len, body)), len(text)), *body]
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part)
    return [*parts, checksum.digest()]


def read_tree(stream: BinaryIO, budget: Budget) -> tuple[Any, int]:
    """Return a file's tree and its version."""
    header = stream.read(HEADER.size)
    if not header or not MAGIC.startswith(header[: len(MAGIC)]):
        raise ValueError(_describe_stranger(header))
    if len(header) < HEADER.size:
        raise ValueError("it is cut short, within its header")
    _, version, body_size, json_size = HEADER.unpack(header)
    check_version(version)
    _check_json_size(json_size)
    budget.take(body_size + JSON_GROWTH * json_size)
    blocks = Blocks(_read_body(stream, header, body_size), budget)
    text = bytes(blocks.read_block(json_size))
    _check_nesting(text)
    tree = json.loads(
        text.decode(errors="surrogatepass"),
        object_hook=lambda node: blocks.read_array(**node[ARRAY]) if ARRAY in node else node,
    )
    if blocks.rest:
        raise ValueError("it holds blocks that belong to no array")
    return tree, version


def _read_body(stream: BinaryIO, header: bytes, size: int) -> memoryview:
    body, stated = stream.read(size), stream.read(CHECKSUM_SIZE)
    if lacking := size + CHECKSUM_SIZE - len(body) - len(stated):
        raise ValueError(f"it is cut short, by {lacking:,} bytes")
    checksum = hashlib.sha256(header)
    checksum.update(body)
    if checksum.digest() != stated or stream.read(1):
        raise ValueError("it was altered or damaged, since its checksum or its length is wrong")
    return memoryview(body)


def _describe_stranger(header: bytes) -> str:
    if not header:
        return "it is empty"
    if header.startswith(b"\x80"):
        return "it seems to be a pickle, which only pickle.load or joblib.load can open"
    if MAGIC[1:-1] in header.replace(b"\0", b""):
        return "it was altered as if it were text. Copy it again, as a binary file"
    return "it is not a headwood model file"


def _check_json_size(size: int) -> None:
    if size > MAX_JSON_BYTES:
        raise ValueError(f"its JSON takes {size:,} bytes, and the limit is {MAX_JSON_BYTES:,}")


def _check_nesting(text: bytes) -> None:
    """Count open brackets outside strings, before a parser recurses into them."""
    letters = np.frombuffer(text.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    outside = letters[~np.logical_xor.accumulate(letters == ord('"'))]
    folded = outside | 0x20  # square brackets become curly ones
    steps = (folded == ord("{")).view(np.int8) - (folded == ord("}")).view(np.int8)
    if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
        raise ValueError(f"its JSON is nested more than {MAX_NESTING} deep")
