from types import SimpleNamespace

import numpy as np
import pytest

from headwood.parameters import Choice, Flag, Instance, Integer, Number, check_parameters


@pytest.mark.parametrize(
    ("rule", "good", "bad", "wording"),
    [
        (
            Number(0, 1, open_low=True),
            [1, np.float32(0.5)],
            [0, 1.1, True, np.nan, "1"],
            "> 0 and <= 1",
        ),
        (
            Number(0, None, also=("auto",)),
            [0, "auto"],
            [np.inf, None, np.ones(2)],
            ">= 0 or 'auto'",
        ),
        (
            Integer(1, None, also=(None,)),
            [np.int8(1), None],
            [0, 2.0, True],
            "an integer >= 1 or None",
        ),
        (Choice("a", "b"), ["a", np.str_("b")], ["c", ["a"], None], "'a' or 'b'"),
        (Flag(), [True, np.False_], [1, "yes", None], "True or False"),
        (Instance(dict, also=(None,)), [{}, None], [[]], "dict or None"),
    ],
)
def test_rules(rule, good, bad, wording):
    for value in good:
        check_parameters(SimpleNamespace(rate=value), {"rate": rule})
    for value in bad:
        with pytest.raises(ValueError, match=f"'rate' parameter .*{wording}, got") as caught:
            check_parameters(SimpleNamespace(rate=value), {"rate": rule})
        assert isinstance(caught.value, TypeError)
