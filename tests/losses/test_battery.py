"""One battery over every loss, reached through the head that uses it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, huber, softmax
from sklearn import metrics

from headwood.heads import BinaryHead, MultiClassHead, MultiLabelHead, RegressionHead, TweedieHead

N_ROWS = 101  # more than a vector, and no multiple of one


@dataclass
class Case:
    head: object
    draw: Callable  # y, from a generator
    truth: Callable  # the mean loss from targets, raw scores and weights, computed elsewhere


def cellwise(formula):
    return lambda y, raw, w: np.average(formula(y, raw).sum(axis=1), weights=w)


def margin_loss(formula):
    return cellwise(lambda y, raw: formula(1 - (2 * y - 1) * raw))


def summed(metric, link=lambda raw: raw, factor=1.0, **options):
    def truth(y, raw, w):
        pairs = zip(y.T, link(raw).T, strict=True)
        return factor * sum(metric(*pair, sample_weight=w, **options) for pair in pairs)

    return truth


def deviance(power):
    return summed(metrics.mean_tweedie_deviance, np.exp, 0.5, power=power)


def multinomial(y, raw, w):
    return metrics.log_loss(y.argmax(axis=1), softmax(raw, axis=1), sample_weight=w)


CLASS_TRUTHS = {
    "log_loss": summed(metrics.log_loss, expit),
    "hinge": summed(metrics.hinge_loss),
    "smooth_hinge": margin_loss(lambda gap: huber(1.0, np.maximum(gap, 0))),
    "squared_hinge": margin_loss(lambda gap: np.maximum(gap, 0) ** 2),
}
REAL_TRUTHS = {
    "squared_error": summed(metrics.mean_squared_error, factor=0.5),
    "absolute_error": summed(metrics.mean_absolute_error),
    "huber": cellwise(lambda y, raw: huber(0.7, y - raw)),
    "quantile": summed(metrics.mean_pinball_loss, alpha=0.8),
}


def all_cases():
    for loss, truth in CLASS_TRUTHS.items():
        yield Case(BinaryHead(loss), lambda rng: rng.random(N_ROWS) < 0.3, truth)
        yield Case(
            MultiLabelHead(loss), lambda rng: rng.random((N_ROWS, 3)) < [0.2, 0.5, 0.9], truth
        )
        truth = multinomial if loss == "log_loss" else truth
        yield Case(
            MultiClassHead(loss), lambda rng: rng.choice(3, N_ROWS, p=[0.6, 0.3, 0.1]), truth
        )
    for shape in [N_ROWS, (N_ROWS, 2)]:
        for loss, truth in REAL_TRUTHS.items():
            head = RegressionHead(loss, quantile=0.8, huber_delta=0.7)
            yield Case(head, lambda rng, shape=shape: rng.standard_t(3, shape) + 1, truth)
        for head, power in [(RegressionHead("poisson"), 1), (TweedieHead(1.5), 1.5)]:
            yield Case(head, lambda rng, shape=shape: rng.poisson(2, shape), deviance(power))
        for head, power in [(RegressionHead("gamma"), 2), (TweedieHead(3), 3)]:
            yield Case(head, lambda rng, shape=shape: rng.gamma(2, 1, shape), deviance(power))


def label(case):
    return f"{type(case.head).__name__}-{getattr(case.head, 'loss', None) or case.head.power}"


CASES = list(all_cases())
DUAL_CASES = [case for case in CASES if not label(case).endswith(("gamma", "-1.5", "-3"))]
every_case = pytest.mark.parametrize("case", CASES, ids=label)
every_dual_case = pytest.mark.parametrize("case", DUAL_CASES, ids=label)


def problem(case):
    rng = np.random.default_rng(0)
    y = case.draw(rng)
    head = case.head.fit(y)
    targets = head.targets(y)
    return head, targets, rng.normal(size=targets.shape), rng


def is_softmax(head):
    return isinstance(head, MultiClassHead) and head.loss == "log_loss"


@every_case
def test_values_match_an_independent_formula(case):
    head, targets, raw, rng = problem(case)
    weights = rng.random(N_ROWS)
    mean = np.average(head.row_losses(targets, raw), weights=weights)
    assert mean == pytest.approx(case.truth(targets, raw, weights), rel=1e-10)
    n_averaged = 1 if isinstance(head, MultiClassHead) else targets.shape[1]
    assert head.evaluate(targets, raw, weights)["loss"] == pytest.approx(mean / n_averaged)


@every_case
def test_derivatives_match_finite_differences(case):
    head, targets, raw, _ = problem(case)
    gradient, hessian = head.derivatives(targets, raw)
    for k, step in enumerate(1e-6 * np.eye(raw.shape[1])):
        up, down = raw + step, raw - step
        slope = (head.row_losses(targets, up) - head.row_losses(targets, down)) / 2e-6
        bend = (head.derivatives(targets, up)[0] - head.derivatives(targets, down)[0]) / 2e-6
        assert_allclose(gradient[:, k], slope, rtol=1e-5, atol=1e-6)
        assert_allclose(hessian[:, k], bend[:, k], rtol=1e-5, atol=1e-6)


@every_case
def test_public_methods_take_one_output_flat(case):
    head, targets, raw, _ = problem(case)
    y, scores = targets.squeeze(), raw.squeeze()
    assert_array_equal(head.pointwise_loss(y, scores), head.row_losses(targets, raw))
    assert_array_equal(
        head.gradient_hessian(y, scores)[0], head.derivatives(targets, raw)[0].squeeze()
    )
    assert_array_equal(head.initial_raw(y), head.baseline(targets, None, None))


@every_case
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shifted", [False, True])
def test_no_constant_beats_the_baseline(case, weighted, shifted):
    head, targets, raw, rng = problem(case)
    weights = rng.exponential(size=N_ROWS) if weighted else None
    offset = rng.normal(1, 1, N_ROWS) if shifted else None
    best = np.zeros_like(raw) + head.baseline(targets, weights, offset)
    best += offset[:, None] if shifted else 0
    least = np.average(head.row_losses(targets, best), weights=weights)
    for size in [-1, -1e-4, 1e-4, 1]:
        for step in size * np.eye(raw.shape[1]):
            assert (
                np.average(head.row_losses(targets, best + step), weights=weights) > least - 1e-13
            )


@every_case
def test_weights_are_repeated_rows(case):
    head, targets, raw, rng = problem(case)
    counts, offset = rng.integers(0, 4, N_ROWS), rng.normal(size=N_ROWS)
    weights, rows = counts.astype(float), np.repeat(np.arange(N_ROWS), counts)
    assert_allclose(
        head.baseline(targets, weights, None), head.baseline(targets[rows], None, None), atol=1e-12
    )
    repeated = head.evaluate(targets[rows], raw[rows], None)
    assert head.evaluate(targets, raw, weights) == pytest.approx(repeated)

    def loss_at(constant):
        return head.mean_loss(targets, constant + offset[:, None], weights)

    assert loss_at(head.baseline(targets, weights, offset)) == pytest.approx(
        loss_at(head.baseline(targets[rows], None, offset[rows]))
    )


@every_case
def test_extreme_scores_stay_finite(case):
    head, targets, raw, _ = problem(case)
    raw = np.sign(raw) * (100 if getattr(head, "has_log_link", False) else 1e6)
    losses, (gradient, hessian) = head.row_losses(targets, raw), head.derivatives(targets, raw)
    assert np.isfinite([*losses, *gradient.flat, *hessian.flat]).all()
    assert losses.min() >= 0


@pytest.mark.parametrize("head", [BinaryHead(), MultiClassHead()])
def test_log_loss_is_linear_far_out(head):
    targets = head.fit([0, 1]).targets([0, 1])
    raw = np.array([[0.0, 800.0]] * 2)[:, -head.n_outputs_ :].copy()
    assert_allclose(head.row_losses(targets, raw), [800, 0], atol=1e-200)


@every_case
def test_unknown_cells_count_for_nothing(case):
    head, targets, raw, rng = problem(case)
    unknown = rng.random((N_ROWS, 1) if is_softmax(head) else raw.shape) < 0.3
    masked = np.where(unknown, np.nan, targets)
    pairs = zip(head.derivatives(masked, raw), head.derivatives(targets, raw), strict=True)
    for found, whole in pairs:
        assert_array_equal(found, np.where(unknown, 0, whole))
    known_part = head.row_losses(np.where(unknown, targets, np.nan), raw)
    assert_allclose(head.row_losses(masked, raw) + known_part, head.row_losses(targets, raw))
    assert not head.row_losses(np.full_like(raw, np.nan), raw).any()


@every_case
def test_the_losses_with_a_dual_say_so(case):
    assert problem(case)[0].compiled_loss().has_dual == any(case is other for other in DUAL_CASES)


def fenchel_young_gap(loss, targets, raw, dual):
    return loss.pointwise(targets, raw) + loss.conjugate(targets, dual) + (dual * raw).sum(axis=1)


@every_dual_case
def test_fenchel_young(case):
    head, targets, raw, rng = problem(case)
    loss, dual = head.compiled_loss(), -head.derivatives(targets, raw)[0]
    assert_allclose(fenchel_young_gap(loss, targets, raw, dual), 0, atol=1e-12)
    for _ in range(5):
        gaps = fenchel_young_gap(loss, targets, 3 * rng.normal(size=raw.shape), dual)
        assert gaps.min() > -1e-12
        assert gaps.max() > 0.1


@every_dual_case
@pytest.mark.parametrize("curvature", [0.1, 1.0, 10.0])
def test_dual_steps_descend_and_close_the_gap(case, curvature):
    head, targets, start, rng = problem(case)
    loss = head.compiled_loss()
    first = dual = -head.derivatives(targets, rng.normal(size=start.shape))[0]

    def objective(dual):
        step = dual - first
        return loss.conjugate(targets, dual) + (step * (start + curvature / 2 * step)).sum(axis=1)

    for _ in range(200):
        moved = loss.dual_step(targets, start + curvature * (dual - first), dual, curvature)
        assert (objective(moved) <= objective(dual) + 1e-12).all()
        dual = moved
    raw = start + curvature * (dual - first)
    assert_allclose(fenchel_young_gap(loss, targets, raw, dual), 0, atol=1e-8)
