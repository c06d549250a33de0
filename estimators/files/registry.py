"""The classes that a saved model may hold, under names that do not change when the code does.

They are listed as text, so that a model imports only the engine that it needs. Once released, a
name can change only through a migration.
"""

from functools import cache, lru_cache

from ..lazy import import_part

_MODULES = {
    "base": "Estimator",
    "bayes": "BayesianLinearClassifier BayesianLinearRegressor",
    "boosting": "BoostedTreesClassifier BoostedTreesRegressor",
    "boosting.forest": "Forest",
    "heads": """Head BinaryHead MultiClassHead MultiLabelHead QuantileHead RegressionHead
        TweedieHead DistributionHead BetaHead BinomialHead DirichletHead DirichletMultinomialHead
        GammaHead LogNormalHead MultivariateNormalHead NegativeBinomialHead NormalHead PoissonHead
        StudentTHead""",
    "heads.calibration": "Conformity HeldOut",
    "inputs": "Schema",
    "linear": "SDCAClassifier SDCAClassifierCV SDCARegressor SDCARegressorCV",
    "mcmc": "MetropolisHastings",
    "online": "OnlineClassifier OnlineRegressor",
    "online.weights": "WeightTable",
    "optimizers": """Optimizer Adagrad Adam Adamax FTRL SGD SGLD VariationalSGD
        Schedule CosineDecay ExponentialDecay InverseTimeDecay""",
    "optimizers.arrays": "StepRule",
    "scoring": "Scorer",
}

# The module and the name in it, for each saved name.
HOMES = {name: (module, name) for module, names in _MODULES.items() for name in names.split()} | {
    "LevelStatistics": ("boosting.statistics", "Statistics"),
    "OnlineHistory": ("online.training", "History"),
    "OnlineMethod": ("online.weights", "Method"),
}
_SAVED_NAMES = {attribute: name for name, (_, attribute) in HOMES.items()}


@cache
def class_named(name: str) -> type:
    """Return the class that is saved under a key of `HOMES`."""
    module, attribute = HOMES[name]
    kind: type = getattr(import_part(module), attribute)
    return kind


@lru_cache(maxsize=256)
def saved_name(kind: type) -> str | None:
    """Return the name of a class if it is listed, or else that of its nearest listed base."""
    for base in kind.__mro__:
        name = _SAVED_NAMES.get(base.__name__)
        if name is not None and class_named(name) is base:
            return name
    return None


def is_listed(kind: type) -> bool:
    """Tell whether a class is itself one of those listed, and not a user's subclass."""
    return (name := saved_name(kind)) is not None and class_named(name) is kind
