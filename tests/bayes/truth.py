"""Posteriors that owe nothing to the samplers: closed forms and sums over grids."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm


def on_grid(log_likelihood, prior_scales, ranges, n_points=161):
    """Return the means and deviations of a posterior in a few dimensions. inf is a flat prior."""
    axes = [np.linspace(low, high, n_points) for low, high in ranges]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    heights = log_likelihood(points) - ((points / prior_scales) ** 2).sum(axis=1) / 2
    mass = np.exp(heights - logsumexp(heights))
    mean = mass @ points
    return mean, np.sqrt(mass @ (points - mean) ** 2)


def logistic(X, y, weights=1.0):
    return lambda points: -(weights * np.logaddexp(0, (1 - 2.0 * y) * (points @ X.T))).sum(axis=1)


def poisson(X, y, offset=0.0):
    return lambda points: (y * (raw := points @ X.T + offset) - np.exp(raw)).sum(axis=1)


def known_noise(X, y, noise, prior_scale):
    """Return the mean and the covariance of Bayesian ridge regression."""
    covariance = np.linalg.inv(X.T @ X / noise**2 + np.eye(X.shape[1]) / prior_scale**2)
    return covariance @ X.T @ y / noise**2, covariance


def unknown_noise(X, y, prior_scale):
    """Mix `known_noise` over the noise, whose prior is exponential with mean rms(y)."""
    unit = np.sqrt(np.mean(y**2))
    levels = unit * np.geomspace(1e-4, 30, 800)
    spectrum, basis = np.linalg.eigh(prior_scale**2 * X @ X.T)
    deviations = np.sqrt(spectrum.clip(0) + levels[:, None] ** 2)
    heights = norm.logpdf(y @ basis, scale=deviations).sum(axis=1) - levels / unit + np.log(levels)
    mass = np.exp(heights - logsumexp(heights))
    means, covariances = zip(*(known_noise(X, y, s, prior_scale) for s in levels), strict=True)
    mean = mass @ means
    variance = mass @ (np.diagonal(covariances, axis1=1, axis2=2) + (means - mean) ** 2)
    return mean, np.sqrt(variance), mass @ levels


def assert_matches(draws, mean, deviation, shift=0.12, factor=1.1):
    draws = draws.reshape(-1, len(mean))
    assert np.abs((draws.mean(axis=0) - mean) / deviation).max() < shift
    assert np.abs(np.log(draws.std(axis=0) / deviation)).max() < np.log(factor)


def with_intercept(model):
    """Return the draws of a single output, with the intercept last."""
    count = model.n_chains * model.n_draws
    return np.c_[model.coef_samples_.reshape(count, -1), model.intercept_samples_.ravel()]
