"""The folder for the sockets, pipes and locks of a user's running sordinos, which no other user may enter."""

import errno
import os
import stat
from pathlib import Path

from sordino.rt.base.errors import SordinoError

ROOT_USER = 0


def runtime_folder() -> Path:
    """Make it if need be, and refuse one that another user owns or could replace."""
    user = os.getuid()  # type: ignore[attr-defined, unused-ignore]  # Windows has none.
    base = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{user}")  # Not set under cron or su.
    folder = base / "sordino" if base.is_absolute() and base.is_dir() else Path(f"/tmp/sordino-{user}")
    try:
        _make_private(folder, user)
    except OSError as error:
        raise SordinoError(f"{error.filename}: {error.strerror}; set XDG_RUNTIME_DIR to a folder of yours") from error
    return folder


def _make_private(folder: Path, user: int) -> None:
    folder.mkdir(0o700, exist_ok=True)
    parent = folder.parent.stat()
    owners = {parent.st_uid, folder.parent.lstat().st_uid}  # It may be a link.
    is_open_to_all = parent.st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH
    if folder.lstat().st_uid != user or owners - {user, ROOT_USER} or is_open_to_all:
        raise PermissionError(errno.EACCES, "another user owns it or could replace it", str(folder))
    folder.chmod(0o700)
