"""Replace a file wholly or not at all."""

import errno
import os
import secrets
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def write_atomically(path: str, parts: Iterable[bytes]) -> None:
    """Write as `open` would: through symbolic links, and keeping an old file's permissions."""
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if path.endswith(os.sep) or (old is not None and not stat.S_ISREG(old.st_mode)):
        with open(path, "wb") as stream:  # a pipe or a device must not be replaced
            stream.writelines(parts)
        return
    if old is not None and not os.access(path, os.W_OK):  # which renaming would ignore
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    try:
        _replace(Path(path).resolve(), parts, old)
    except OSError as error:
        error.filename = path  # rather than the draft, of which the caller knows nothing
        raise


def _replace(target: Path, parts: Iterable[bytes], old: os.stat_result | None) -> None:
    draft = target.with_name(f".headwood-{secrets.token_hex(8)}.tmp")
    mode = 0o666 if old is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if old is not None:
                _copy_permissions(old, stream.fileno())
            stream.writelines(parts)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, descriptor: int) -> None:
    with suppress(OSError):  # only root may give a file away, and some file systems have no owners
        os.fchown(descriptor, -1, old.st_gid)
        os.fchown(descriptor, old.st_uid, -1)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
