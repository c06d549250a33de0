"""Objects that hold nothing but hyper-parameters, and so can be written as JSON."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from ..parameters import Rule, check_parameters


class Configurable(BaseEstimator):
    """Has scikit-learn's `get_params`, `set_params` and `clone`, and a plain configuration."""

    _rules: ClassVar[Mapping[str, Rule]] = {}

    def get_config(self) -> dict[str, Any]:
        """Return the class's name under "name" and the parameters, all fit for `json.dumps`."""
        parameters = self.get_params(deep=False)  # type: ignore[no-untyped-call]
        plain = {name: _to_plain(name, value) for name, value in parameters.items()}
        return {"name": type(self).__name__, **plain}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Build the object that `get_config` described: one of this class or of a subclass."""
        parameters = {
            name: Configurable.from_config(value) if isinstance(value, Mapping) else value
            for name, value in config.items()
        }
        name = parameters.pop("name", cls.__name__)
        for kind in cls._family():
            if kind.__name__ == name:
                return kind(**parameters)
        raise ValueError(f"The configuration names {name!r}, which is no kind of {cls.__name__}.")

    def check(self) -> None:
        """Raise an error that names the first parameter out of range."""
        check_parameters(self, self._rules)

    @classmethod
    def _family(cls) -> Iterator[type[Self]]:
        yield cls
        for subclass in cls.__subclasses__():
            yield from subclass._family()


def _to_plain(name: str, value: Any) -> Any:
    if isinstance(value, Configurable):
        return value.get_config()
    if callable(value):
        raise TypeError(f"{name} is a function, which JSON cannot hold. Subclass Schedule.")
    return value.item() if isinstance(value, np.generic) else value
