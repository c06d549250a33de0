"""What must hold of an online model that is saved or loaded.

A `WeightTable` checks its own state, since it is laid out as it is read.
"""

from ..files.checks import checks
from ..files.expectations import COUNT, SEED, Shaped, exactly, expect
from ..heads.calibration import HeldOut
from ..inputs.design import design_width
from ..optimizers.arrays import StepRule
from ..parameters import Flag, Instance, Number
from .base import OnlineModel
from .training import History
from .weights import Method, WeightTable


@checks(Method)
def _check_method(method: Method) -> None:
    expect(method, rule=Instance(StepRule), is_scaled=Flag(), l1=Number(0), l2=Number(0))
    expect(method, average=Number(0, 1, open_high=True))
    rule = method.rule
    expect(rule, **(dict.fromkeys(rule._fields, Number()) | {"kind": Instance(str)}))


@checks(OnlineModel)
def _check_online(model: OnlineModel) -> None:
    expect(model, _table=Instance(WeightTable), _history=Instance(History))
    n_outputs, history = model.head_.n_outputs_, model._history
    expect(model._table, n_columns=exactly(design_width(model._schema)))
    expect(model._table, tracks=Shaped(float, n_outputs, None))
    expect(history, origin=Shaped(float, n_outputs), seed=SEED, n_steps=COUNT)
    expect(history, total_loss=Instance(float), total_weight=Number(0))
    expect(history, recent=Instance(HeldOut, also=(None,)), n_unused=COUNT)
    if history.recent is not None:
        each_output = Shaped(float, None, n_outputs)
        expect(history.recent, raw=each_output, targets=each_output)
