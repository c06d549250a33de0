"""The linear classifier and regressor."""

from collections.abc import Mapping
from typing import Any, Self

from sklearn.callback import with_callbacks

from ..classifier import Classifier
from ..distributed import is_dask
from ..heads import Head
from ..parameters import Number, check_parameters
from ..regressor import Regressor
from ..typing import Features, Floats, Seed, Target, Weights
from .base import LinearModel
from .problem import Damping, Problem, Solution

RULES = {**LinearModel._rules, "l2_regularization": Number(0)}


class _SDCA(LinearModel):
    l2_regularization: float

    _dual: Floats | None
    _damping: tuple[float, float] | None

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(self, X: Features, y: Target, sample_weight: Weights = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Finite numbers and categories. A CSR or C-ordered float array is not copied.
            A Dask collection is fitted on the current cluster.
        y : array-like
            The targets, in any form that the head takes.
        sample_weight : array-like of shape (n_rows,), optional
            A weight of two counts as the row twice, and a weight of zero as no row.

        Returns
        -------
        self
        """
        with self._fitting(X, y, sample_weight) as feedback:
            check_parameters(self, RULES)
            is_warm = bool(self.warm_start) and self.__sklearn_is_fitted__()
            if is_dask(X):
                from .remote import on_cluster

                with on_cluster(self, X, y, sample_weight, keep=is_warm) as remote:
                    remote.fit(
                        self.l2_regularization, feedback, self._weights() if is_warm else None
                    )
                self._dual = self._damping = None  # dual variables never leave their rows
                return self
            data = self._read_training(X, y, sample_weight, keep=is_warm)
            with self._training(data, self.l2_regularization, bool(self.warm_start)) as problem:
                earlier = self._last_solution(problem) if is_warm else None
                found = self._fit_problem(data, problem, feedback, earlier)
            self._dual = found.dual if self.warm_start else None  # it is as large as y
            self._damping = found.damping and (*found.damping,)
        return self

    def _last_solution(self, problem: Problem) -> Solution | None:
        if solution := self._start_at(problem, self._weights()):
            solution.dual, solution.damping = self._dual, self._damping and Damping(*self._damping)
        return solution


class SDCAClassifier(Classifier, _SDCA):
    """A linear classifier of two classes, many classes, or many labels per row.

    It minimises ``sum_i s_i * loss(y_i, x_i @ coef + intercept) + l2 / 2 * |coef|^2 +
    l1 * |coef|_1`` for row weights ``s``, by stochastic dual coordinate ascent, Newton's method
    or both, and proves how close it came. Columns need no scaling.

    Parameters
    ----------
    loss : {"log_loss", "hinge", "smooth_hinge", "squared_hinge"}, default="log_loss"
        With several classes, the log loss is multinomial and the others are one-vs-rest.
    head : Head, optional
        A head from `headwood.heads`, in place of `loss`.
    l2_regularization : float, default=1.0
        The weight of ``|coef|^2 / 2``: the ``1 / C`` of `LogisticRegression`.
    l1_regularization : float, default=0.0
        The weight of ``|coef|_1``, which makes coefficients exactly zero.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    tol : float, default=1e-4
        The fit ends when the duality gap is at most this share of the objective, for each output.
    max_iter : int, default=1000
        The most epochs and Newton steps together.
    offset_column : str or int, optional
        A column of X that is added to the raw score, with a coefficient of 1.
    class_weight : dict or "balanced", optional
        Factors for the weights of each class's rows.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients and dual variables.
    n_jobs : int, optional
        The most threads to use. By default, all that are available.
    random_state : int, RandomState or Generator, optional
        Decides the order of the rows. A fit repeats exactly for a seed and a number of threads.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    coef_ : ndarray of shape (n_outputs, n_coefficients)
        Two classes make one output.
    intercept_ : ndarray of shape (n_outputs,)
    classes_ : ndarray
    coef_names_ : ndarray of shape (n_coefficients,)
        One name per column of numbers, and one per level of a categorical column.
    objective_ : float
        The objective, summed over outputs and divided by the sum of the rows' weights.
    dual_gap_ : float
        An upper bound on `objective_` minus its least possible value.
    gap_history_ : ndarray of shape (n_iter_,)
        The gap over the objective after each iteration: estimates, and last the certified one.
    n_iter_ : int
        Epochs and Newton steps, for the output that took most.
    head_ : Head

    Examples
    --------
    >>> model = SDCAClassifier().fit([[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"])
    >>> model.predict([[4.5]]).tolist(), model.dual_gap_ <= model.tol * model.objective_
    (['high'], True)
    """

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        head: Head | None = None,
        l2_regularization: float = 1.0,
        l1_regularization: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
        offset_column: str | int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.head = head
        self.l2_regularization = l2_regularization
        self.l1_regularization = l1_regularization
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.offset_column = offset_column
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose


class SDCARegressor(Regressor, _SDCA):
    """A linear regressor of one target or several.

    It minimises ``sum_i s_i * loss(y_i, x_i @ coef + intercept) + l2 / 2 * |coef|^2 +
    l1 * |coef|_1`` for row weights ``s``, by stochastic dual coordinate ascent, Newton's method
    or both, and proves how close it came. Columns need no scaling.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson"}
        The squared error, which is the default, is halved; "poisson" is half the deviance.
    quantile : float, default=0.5
        The quantile that ``loss="quantile"`` predicts.
    huber_delta : float or "auto", default="auto"
        The residual at which ``loss="huber"`` turns linear. "auto" is a robust scale of y.
    head : Head, optional
        A head from `headwood.heads`, in place of `loss`.
    l2_regularization : float, default=1.0
        The weight of ``|coef|^2 / 2``: the ``alpha`` of `Ridge`.
    l1_regularization : float, default=0.0
        The weight of ``|coef|_1``, which makes coefficients exactly zero.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    tol : float, default=1e-4
        The fit ends when the duality gap is at most this share of the objective, for each output.
    max_iter : int, default=1000
        The most epochs and Newton steps together.
    offset_column : str or int, optional
        A column of X that is added to the raw score, with a coefficient of 1.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients and dual variables.
    n_jobs : int, optional
        The most threads to use. By default, all that are available.
    random_state : int, RandomState or Generator, optional
        Decides the order of the rows. A fit repeats exactly for a seed and a number of threads.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    coef_ : ndarray of shape (n_coefficients,) or (n_targets, n_coefficients)
    intercept_ : float or ndarray of shape (n_targets,)
    coef_names_ : ndarray of shape (n_coefficients,)
        One name per column of numbers, and one per level of a categorical column.
    objective_ : float
        The objective, summed over outputs and divided by the sum of the rows' weights.
    dual_gap_ : float
        An upper bound on `objective_` minus its least possible value.
    gap_history_ : ndarray of shape (n_iter_,)
        The gap over the objective after each iteration: estimates, and last the certified one.
    n_iter_ : int
        Epochs and Newton steps, for the output that took most.
    head_ : Head

    Examples
    --------
    >>> model = SDCARegressor(l2_regularization=0).fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
    >>> model.coef_.round(6).tolist(), round(model.intercept_, 6)
    ([2.0], 1.0)
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = 0.5,
        huber_delta: float | str = "auto",
        head: Head | None = None,
        l2_regularization: float = 1.0,
        l1_regularization: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
        offset_column: str | int | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.huber_delta = huber_delta
        self.head = head
        self.l2_regularization = l2_regularization
        self.l1_regularization = l1_regularization
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.offset_column = offset_column
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
