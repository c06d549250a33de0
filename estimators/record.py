"""The base of fitted state that is kept as plain arrays."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Record:
    """A frozen dataclass that is saved as only its fields, and not what it has cached from them."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
