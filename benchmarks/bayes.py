"""The Bayesian estimators: accuracy against closed forms, mixing, and speed beside emcee."""

from functools import partial

import emcee
import numpy as np
from scipy.special import digamma, expit, polygamma
from sklearn.linear_model import LogisticRegression

from headwood import BayesianLinearClassifier, BayesianLinearRegressor
from headwood.mcmc import MetropolisHastings
from headwood.optimizers import SGLD, VariationalSGD

from .harness import OURS, Options, Report, race, timed

SAMPLERS = (MetropolisHastings(), SGLD(), VariationalSGD())
REAL_SETS = (
    *("uci_concrete", "uci_energy", "uci_kin8nm", "uci_power", "uci_protein", "uci_wine"),
    *("uci_yacht", "diamonds", "california", "ames", "budget_food", "credit", "adult"),
)
EMCEE_MOVES = {
    "stretch": emcee.moves.StretchMove(a=1.5),
    "differential evolution": emcee.moves.DEMove(),
    "DE and snooker": [(emcee.moves.DEMove(), 0.8), (emcee.moves.DESnookerMove(), 0.2)],
}
EMCEE_WALKERS = 48
EMCEE_STEPS = 2000
VAGUE = 1e3  # a prior deviation beside which the closed forms' flat priors make no difference


def ridge(random):
    """Correlated columns over six orders of magnitude. So many rows all but fix the noise."""
    scales = np.logspace(-3, 3, 10)
    X = (random.normal(size=(2000, 10)) + 2 * random.normal(size=(2000, 1))) * scales
    y = X @ (random.normal(size=10) / np.maximum(scales, 1)) + random.normal(size=2000)
    variance = np.linalg.lstsq(X, y)[1].item() / (2000 - 10)
    covariance = np.linalg.inv(X.T @ X / variance + np.eye(10))
    model = BayesianLinearRegressor(prior_scale=1.0)
    return model, X, y, covariance @ X.T @ y / variance, np.sqrt(covariance.diagonal())


def groups():
    """Return ten groups' indicators, with 40 to 2,000 rows each."""
    return np.eye(10).repeat(np.geomspace(40, 2000, 10).astype(int), axis=0)


def log_rates(random):
    """Under a flat prior, a group's log rate is the logarithm of a gamma variable."""
    X = groups()
    y = random.poisson(0.3, len(X))
    model, totals = BayesianLinearRegressor("poisson", prior_scale=VAGUE), y @ X
    return model, X, y, digamma(totals) - np.log(X.sum(axis=0)), np.sqrt(polygamma(1, totals))


def log_odds(random):
    """Under a flat prior, a group's log odds are the logit of a beta variable."""
    X = groups()
    y = random.random(len(X)) < 0.25
    model, yes, no = BayesianLinearClassifier(prior_scale=VAGUE), y @ X, ~y @ X
    return model, X, y, digamma(yes) - digamma(no), np.sqrt(polygamma(1, yes) + polygamma(1, no))


def closed_forms(options: Options) -> None:
    """Compare the worst of ten coefficients with its exact posterior."""
    headings = ("case", "sampler", "error of mean, in deviations", "deviation over true")
    report = Report("Closed-form posteriors", *headings, "least ESS", "largest R-hat")
    for case in (ridge, log_rates, log_odds):
        if not options.wants(case.__name__):
            continue
        model, X, y, mean, deviation = case(np.random.default_rng(options.seed))
        model.set_params(fit_intercept=False, n_jobs=options.threads, random_state=options.seed)
        for sampler in SAMPLERS:
            draws = model.set_params(sampler=sampler).fit(X, y).coef_samples_.reshape(-1, 10)
            ratios = draws.std(axis=0) / deviation
            report.add(
                case.__name__.replace("_", " "),
                type(sampler).__name__,
                np.abs((draws.mean(axis=0) - mean) / deviation).max(),
                f"{ratios.min():.2f} to {ratios.max():.2f}",
                model.ess_.min(),
                f"{model.r_hat_.max():.3f}",
            )


def run_emcee(X, y, moves, seed):
    """Return the seconds and the chain. Walkers start in the Laplace approximation, free."""
    signed = X * np.where(y, -1.0, 1.0)[:, np.newaxis]

    def log_density(walkers):
        totals = -(walkers**2).sum(axis=1) / 2
        for block in np.array_split(signed, 8):  # which stays in the cache
            cells = walkers @ block.T
            totals -= np.log1p(np.exp(cells, out=cells), out=cells).sum(axis=1)
        return totals

    mode = LogisticRegression(fit_intercept=False, tol=1e-8).fit(X, y).coef_[0]
    chances = expit(X @ mode)
    covariance = np.linalg.inv((X.T * chances * (1 - chances)) @ X + np.eye(len(mode)))
    start = np.random.default_rng(seed).multivariate_normal(mode, covariance, EMCEE_WALKERS)
    sampler = emcee.EnsembleSampler(*start.shape, log_density, moves=moves, vectorize=True)
    sampler.random_state = np.random.RandomState(seed).get_state()
    return timed(lambda: sampler.run_mcmc(start, EMCEE_STEPS)).seconds, sampler.get_chain()


def least_ess(chain):
    """Use emcee's estimate for both sides. On a short chain it errs in the chain's favour."""
    return chain[..., 0].size / emcee.autocorr.integrated_time(chain, tol=0).max()


def against_emcee(options: Options) -> None:
    """Logistic regression at 10,000 x 20, under a standard normal prior. Our whole fit is timed."""
    if not options.wants("logistic"):
        return
    random = np.random.default_rng(options.seed)
    X = random.normal(size=(10_000, 20))
    y = random.random(10_000) < expit(X @ random.normal(0, 0.5, 20))
    model = BayesianLinearClassifier(prior_scale=1.0, fit_intercept=False, n_jobs=options.threads)
    model.set_params(random_state=options.seed)
    seconds = race({OURS: lambda: model.fit(X, y)})[OURS].seconds
    draws = model.coef_samples_[:, :, 0].swapaxes(0, 1)
    runs = {OURS: (seconds, draws)}
    for name, moves in EMCEE_MOVES.items():
        runs[f"emcee, {name}"] = run_emcee(X, y, moves, options.seed)
    headings = ("sampler", "seconds", "least ESS", "per 1,000 draws", "per second", "our lead")
    report = Report("Logistic regression, 10,000 x 20", *headings, "gap in means, in deviations")
    for name, (taken, chain) in runs.items():
        ess = least_ess(chain)
        lead = least_ess(draws) / seconds / (ess / taken)
        gap = np.abs((chain.mean(axis=(0, 1)) - model.coef_[0]) / draws.std(axis=(0, 1))).max()
        efficiency = 1000 * ess / chain[..., 0].size
        report.add(name, taken, ess, efficiency, ess / taken, lead, gap)


def real_sets(options: Options) -> None:
    """Fit at the defaults, on unscaled columns whose gaps hold the median."""
    headings = ("set", "coefficients", "seconds", "least ESS", "largest R-hat")
    report = Report("Mixing at the defaults", *headings, "test rows in the 90% interval")
    for name in REAL_SETS:
        for data in options.real([name]):
            medians = data.X_train.median(numeric_only=True)
            train, test = data.X_train.fillna(medians), data.X_test.fillna(medians)
            kind = BayesianLinearClassifier if data.task == "binary" else BayesianLinearRegressor
            model = kind(n_jobs=options.threads, random_state=options.seed)
            seconds = timed(partial(model.fit, train, data.y_train)).seconds
            covered = ""
            if data.task != "binary":
                low, high = model.predict_interval(test).T
                covered = f"{np.mean((low <= data.y_test) & (data.y_test <= high)):.1%}"
            mixing = model.ess_.min(), f"{model.r_hat_.max():.3f}"
            report.add(name, model.coef_.size, seconds, *mixing, covered)


SUITES = {"accuracy": closed_forms, "emcee": against_emcee, "real": real_sets}
