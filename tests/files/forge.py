"""Take a model file apart and put it together again, with a checksum that is right."""

import hashlib
import io

from headwood.files.container import HEADER, MAGIC, read_tree, write_tree
from headwood.files.limits import MAX_BYTES, Budget
from headwood.files.migrations import current_version
from headwood.files.planes import write_block


def tree_of(data):
    return read_tree(io.BytesIO(data), Budget(MAX_BYTES))[0]


def file_of(tree, version=None):
    return b"".join(write_tree(tree, version or current_version()))


def signed(data):
    return data + hashlib.sha256(data).digest()


def file_with_json(text, *blocks):
    parts = []
    for block in (text, *blocks):
        write_block(block, parts)
    body = b"".join(parts)
    return signed(HEADER.pack(MAGIC, current_version(), len(body), len(text)) + body)


def places(tree):
    """Yield the container and the key of everything in a tree."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])
