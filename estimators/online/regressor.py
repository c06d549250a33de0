"""The online regressor."""

from typing import Self

from sklearn.utils.validation import check_is_fitted

from ..contributions import LinearContributions
from ..export import LinearExport
from ..heads import Head
from ..optimizers import Optimizer
from ..regressor import Regressor
from ..typing import Features, Floats, Seed, Target, Weights
from .stream import StreamModel


class OnlineRegressor(Regressor, StreamModel, LinearContributions, LinearExport):
    """A linear regressor that learns by gradient steps, from a data set or from a stream.

    It works towards the least ``sum_i s_i * loss_i + l2 / 2 * |w|^2 + l1 * |w|_1`` over the rows
    seen so far. A step costs in proportion to the non-zeros of its rows.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma"}
        The squared error, which is the default, is halved. The last two have a log link.
    head : Head, optional
        A head object, in place of `loss`.
    quantile : float, default=0.5
        The quantile that ``loss="quantile"`` predicts.
    huber_delta : float or "auto", default="auto"
        Where ``loss="huber"`` turns linear. "auto" is a robust scale of the first call's y.
    optimizer : Optimizer, optional
        The update rule. The default is a normalised Adagrad that needs no learning rate, and
        neither scaled columns nor a scaled target.
    batch_size : int or "auto", default="auto"
        Rows per step. "auto" is 1, or 32 for a head that is written in NumPy.
    max_iter : int, default=5
        The passes that `fit` makes, unless it stops early. `partial_fit` makes one.
    shuffle : bool, default=True
        Whether each pass, over a data set or a chunk, takes the rows in a random order.
    average : False or float, default=False
        The decay per step, such as 0.999, of a moving average of the weights to predict with.
    l1_regularization, l2_regularization : float, default=0.0
        The penalties, which spare the intercept.
    fit_intercept : bool, default=True
        Whether to learn a constant.
    early_stopping : bool, default=False
        Whether `fit` holds rows out, stops when their loss stalls, and keeps its best pass.
    validation_fraction : float or int, default=0.1
        The share, or the number, of rows to hold out.
    n_iter_no_change : int, default=3
        The passes without progress after which to stop.
    tol : float, default=1e-4
        The share of the held-out loss that counts as progress.
    offset_column : str or int, optional
        The column of X that is added to the raw score, and is not a feature.
    n_jobs : int, optional
        The most threads that read X and predict. A pass is sequential, and runs on one.
    random_state : int, RandomState or Generator, optional
        Decides the shuffles and the held-out rows.
    verbose : int, default=0
        1 shows a progress bar in `fit`.
    warm_start : bool, default=False
        Whether `fit` makes further passes with the present weights and optimizer state.

    Attributes
    ----------
    coef_ : ndarray of shape (n_coefficients,) or (n_outputs, n_coefficients)
        Built when it is read.
    intercept_ : float or ndarray of shape (n_outputs,)
        The constant of each output.
    coef_names_ : ndarray of shape (n_coefficients,)
        The column, or the `column=level`, of each coefficient.
    progressive_loss_ : float
        The mean loss of the rows so far, each predicted before it was first learnt from.
    n_iter_, n_steps_ : int
        The passes of the last call, and the batches learnt from in all.
    validation_score_ : ndarray
        Minus the held-out loss after each pass of `fit`. Empty if no rows were held out.
    head_ : Head
        The fitted head.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [1e-3, 1e3]
    >>> y = 5e6 + X @ [2e3, 1e-3]
    >>> OnlineRegressor(shuffle=False).partial_fit(X, y).score(X, y) > 0.99
    True
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        head: Head | None = None,
        quantile: float | None = 0.5,
        huber_delta: float | str = "auto",
        optimizer: Optimizer | None = None,
        batch_size: int | str = "auto",
        max_iter: int = 5,
        shuffle: bool = True,
        average: float = False,
        l1_regularization: float = 0.0,
        l2_regularization: float = 0.0,
        fit_intercept: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 3,
        tol: float = 1e-4,
        offset_column: str | int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.loss = loss
        self.head = head
        self.quantile = quantile
        self.huber_delta = huber_delta
        self.optimizer = optimizer
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.average = average
        self.l1_regularization = l1_regularization
        self.l2_regularization = l2_regularization
        self.fit_intercept = fit_intercept
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.offset_column = offset_column
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start

    def partial_fit(self, X: Features, y: Target, sample_weight: Weights = None) -> Self:
        """Make one pass over a chunk of rows. If that fails, the model stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Finite numbers, and categories. A new level gets a coefficient of its own.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The targets.
        sample_weight : array-like of shape (n_rows,), optional
            The rows' weights. A row of weight zero is left out.

        Returns
        -------
        self
        """
        return self._partial_fit(X, y, sample_weight, None)

    @property
    def coef_(self) -> Floats:
        """The coefficients, with a row for each output if there are several."""
        coefficients = self._public_coefficients()
        return coefficients if len(coefficients) > 1 else coefficients.ravel()

    @property
    def intercept_(self) -> Floats | float:
        """The constant, or that of each output if there are several."""
        check_is_fitted(self)
        intercepts = self._intercepts()
        return intercepts if len(intercepts) > 1 else float(intercepts[0])

    def _finds_origin(self) -> bool:
        return self.optimizer is None and self.fit_intercept
