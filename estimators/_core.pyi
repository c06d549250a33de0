from _core import *  # noqa: F403  (mypy cannot see that `_core/` installs below this folder)
