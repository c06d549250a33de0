"""Whatever is saved comes back, or is refused when it is saved."""

import copy
import datetime as dt
import enum
import pickle
import sys
import threading
from collections import Counter, OrderedDict, defaultdict
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn import config_context, model_selection
from sklearn.callback import ProgressBar
from sklearn.exceptions import NotFittedError

from headwood import OnlineClassifier, OnlineRegressor, SDCAClassifier, SDCARegressor
from headwood.files.loading import load
from headwood.files.values import BIT_GENERATORS, SPLITTERS
from headwood.heads import RegressionHead
from headwood.optimizers import FTRL, SGD, Schedule
from tests.files.samples import SAMPLES, TABLES, TARGETS, answers, go_on, trees

X, y = TABLES["array"], TARGETS["real"]


class Colour(enum.StrEnum):
    RED = "red"
    BLUE = "blue"


class Doubled(RegressionHead):
    def predict(self, raw):
        return 2 * raw


class Halving(Schedule):
    def __init__(self, period):
        self.period = period

    def rates(self, steps):
        return 0.1 * 0.5 ** (steps // self.period)


class OwnRegressor(OnlineRegressor):
    pass


@pytest.fixture
def reload(tmp_path):
    def through_a_file(model, **options):
        model.save(tmp_path / "model")
        return load(tmp_path / "model", **options)

    return through_a_file


@pytest.fixture
def carry(reload):
    """Send a value through a file, as an attribute of a model."""

    def carried(value):
        model = SDCARegressor().fit(X, y)
        model.note = value
        return reload(model).note

    return carried


@pytest.mark.parametrize("name", SAMPLES)
def test_stopping_changes_nothing(name, reload, tmp_path):
    sample = SAMPLES[name]
    model = sample.fit()
    joblib.dump(model, tmp_path / "dump")
    mapped = joblib.load(tmp_path / "dump", mmap_mode="r")
    twins = [reload(model), pickle.loads(pickle.dumps(model)), mapped]
    before = answers(model, sample.table)
    for twin in twins:
        assert type(twin) is type(model)
        assert repr(twin) == repr(model)
        assert answers(twin, sample.table) == before
    twins[0].save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()
    after = answers(go_on(model, *sample.data), sample.table)
    for twin in twins:
        assert answers(go_on(twin, *sample.data), sample.table) == after


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 10**40, -0.0, 0.1, np.nan, -np.inf, 'é"\\[\udc80\x00', b"\xff", b""],
        {1: (2.0, [3]), (4, "5"): {6}, None: frozenset({7}), "type": "tuple", "$array": {}},
        [OrderedDict(b=1, a=2), Counter("aab"), range(1, 9, 2), Decimal("1.10"), Fraction(1, 3)],
        [UUID(int=7), dt.date(2020, 2, 29), dt.time(1, 2, 3, 4), dt.timedelta(-1, 2, 3)],
        [dt.datetime(2020, 1, 1, tzinfo=zone) for zone in (None, dt.UTC, ZoneInfo("Asia/Tokyo"))],
        [np.float32(0.1), np.True_, np.str_(""), np.datetime64("2020-01"), np.dtype("f")],
        ["é" * i + "\udc80" for i in range(100)],
        ["[" * 100, "\\", "[" * 100],
    ],
)
def test_values_survive(value, carry):
    assert repr(carry(value)) == repr(value)


@pytest.mark.parametrize("length", [0, 3, 700])
@pytest.mark.parametrize("dtype", ["?", "u1", ">i4", "f2", "f8", "U5", "S5", "T", "O", "m8[us]"])
def test_arrays_survive(dtype, length, carry):
    array = np.random.default_rng(0).integers(999, size=(length, 4)).astype(dtype)
    views = [array, array.T, array[::-1, ::2]]
    for found, view in zip(carry(views), views, strict=True):
        assert found.dtype == (np.int32 if dtype == ">i4" else view.dtype)
        assert_array_equal(found, view)


def test_random_generators_go_on(carry):
    generators = [np.random.Generator(getattr(np.random, name)(1)) for name in BIT_GENERATORS]
    for generator in [*generators, np.random.RandomState(1)]:
        generator.normal()
        assert_array_equal(carry(generator).normal(size=3), generator.normal(size=3))


@pytest.mark.parametrize("name", SPLITTERS)
def test_splitters_survive(name, carry):
    needed = {"PredefinedSplit": [[0, 1, -1]], "LeavePOut": [2], "LeavePGroupsOut": [2]}
    splitter = getattr(model_selection, name)(*needed.get(name, []))
    assert repr(carry(splitter)) == repr(splitter)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([b"a", b"b"]),
        np.array(["a", "b"], dtype="T"),
        np.array(["2020", "2021"], dtype="M8[D]"),
        np.array([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        np.array([Colour.BLUE, Colour.RED], dtype=object),
        np.array([0, 2**64 - 1], dtype=np.uint64),
    ],
)
def test_labels_survive(labels, reload):
    model = SDCAClassifier(class_weight={labels.tolist()[0]: 2.0}).fit(X, labels[(y > 0) * 1])
    found = reload(model, classes=[Colour])
    assert repr(found.predict(X)) == repr(model.predict(X))
    assert found.class_weight == model.class_weight


def test_a_frames_own_columns_may_be_a_parameter(reload):
    frame = TABLES["frame"]
    model = trees(categorical_features=frame.columns[2:4]).fit(frame, y)
    assert reload(model).categorical_features.tolist() == ["few", "many"]


def holding_itself():
    items = []
    items += items, items
    return items


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (len, "builtin_function"),
        ({"a": [lambda: 0]}, "function"),
        (iter([1]), "list_iterator"),
        (defaultdict(int), "defaultdict"),
        (np.ones(2, complex), "dtype complex128"),
        (np.complex64(1), "dtype complex64"),
        (pd.DateOffset(days=1), "DateOffset"),
        (holding_itself(), "holds itself"),
    ],
)
def test_what_cannot_survive_is_refused_at_save(value, cause, tmp_path):
    model = trees().fit(X, y).set_params(scoring=value)
    (tmp_path / "model").write_text("old")
    with pytest.raises(TypeError, match=f"scoring holds .*{cause}"):
        model.save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    assert type(copy.deepcopy(model).scoring) is type(value)


def test_an_unfitted_model_pickles_but_is_not_saved(tmp_path):
    model = OnlineRegressor(optimizer=SGD(abs))
    assert pickle.loads(pickle.dumps(model)).optimizer.learning_rate is abs
    with pytest.raises(NotFittedError):
        model.save(tmp_path / "model")


def test_own_classes_load_only_when_passed(reload):
    model = OwnRegressor(head=Doubled(), optimizer=SGD(Halving(40)), random_state=0).fit(X, y)
    own = [Doubled, Halving, OwnRegressor]
    for lacking in own:
        impostor = type(lacking.__name__, (), {})
        for extra in ([], [impostor]):
            with pytest.raises(ValueError, match=f"'{lacking.__name__}'.*classes="):
                reload(model, classes=[kind for kind in own if kind is not lacking] + extra)
    twins = reload(model, classes=own), pickle.loads(pickle.dumps(model))
    model.partial_fit(X, y)
    for twin in twins:
        assert type(twin) is OwnRegressor
        assert_array_equal(twin.partial_fit(X, y).predict(X), 2 * model.predict_raw(X))


class Locked(Doubled):
    def __reduce__(self):
        return Locked, ()


def test_a_part_may_pickle_itself():
    model = OwnRegressor(head=Locked())
    model.head.lock = threading.Lock()
    assert type(pickle.loads(pickle.dumps(model)).head) is Locked


def test_routing_requests_are_saved(reload):
    with config_context(enable_metadata_routing=True):
        model = SDCARegressor().fit(X, y).set_fit_request(sample_weight="exposure")
        routing = reload(model).get_metadata_routing()
        assert routing.consumes("fit", ["exposure", "sample_weight"]) == {"exposure"}


def test_callbacks_are_left_out(reload):
    model = SDCARegressor().fit(X, y)
    attributes = set(vars(model))
    model.set_callbacks(ProgressBar())
    assert set(vars(reload(model))) == attributes != set(vars(model))


@pytest.mark.parametrize("name", SAMPLES)
def test_pickles_name_no_private_module(name):
    data = pickle.dumps(SAMPLES[name].fit())
    assert data.count(b"headwood") == data.count(b"headwood.files.pickles") == 1


def test_a_model_pickles_with_its_routing_requests():
    with config_context(enable_metadata_routing=True):
        model = OnlineRegressor().set_fit_request(sample_weight="exposure")
        for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
            assert twin.get_metadata_routing().fit.requests["sample_weight"] == "exposure"


def test_ftrl_with_l1_gives_small_files(tmp_path):
    rng, n_rows, width = np.random.default_rng(0), 2000, 2**22
    columns = np.column_stack([rng.integers(10, size=n_rows), rng.integers(10, width, (n_rows, 5))])
    rows = csr_array((np.ones(columns.size), columns.ravel(), np.arange(n_rows + 1) * 6))
    model = OnlineClassifier(optimizer=FTRL(l1_regularization=2.0), random_state=0)
    model.fit(rows, columns[:, 0] < 5).save(tmp_path / "whole")
    model.prune().save(tmp_path / "pruned")
    assert (tmp_path / "whole").stat().st_size < 11 * len(np.unique(columns))
    assert (tmp_path / "pruned").stat().st_size < 2500
    assert_array_equal(load(tmp_path / "pruned").predict_raw(rows), model.predict_raw(rows))


DAYS = pd.to_datetime(np.arange(len(X)) % 3, unit="D") + pd.Timedelta(1, "ns")


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut(np.arange(len(X)), 3),
        pd.cut(DAYS, 2),
        pd.cut(DAYS - DAYS[0], 2, right=False),
        DAYS.tz_localize(ZoneInfo("Asia/Kolkata")),
        DAYS.to_period("D"),
    ],
)
def test_labels_that_pandas_makes(labels, tmp_path, monkeypatch):
    model = SDCAClassifier().fit(X, pd.Series(labels))
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert list(loaded.classes_) == list(model.classes_)
    assert list(map(str, loaded.predict(X))) == list(map(str, model.predict(X)))
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ValueError, match="need pandas"):
        load(tmp_path / "model")
