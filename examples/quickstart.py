"""Train boosted trees and SDCA on data that scikit-learn ships, and search a pipeline."""

import time

from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from headwood import BoostedTreesClassifier, BoostedTreesRegressor, SDCAClassifier, SDCARegressor

DEPTHS = {"model__max_depth": [3, None]}
PENALTIES = {"model__l2_regularization": [0.1, 1.0, 10.0, 100.0]}
SEARCHES = [
    (load_breast_cancer, BoostedTreesClassifier, DEPTHS),
    (load_breast_cancer, SDCAClassifier, PENALTIES),
    (load_digits, BoostedTreesClassifier, DEPTHS),
    (load_digits, SDCAClassifier, PENALTIES),
    (load_diabetes, BoostedTreesRegressor, DEPTHS),
    (load_diabetes, SDCARegressor, PENALTIES),
]

print(f"{'data':15}{'model':24}{'test score':>10}{'search':>10}   best parameters")
for load, estimator, grid in SEARCHES:
    X_train, X_test, y_train, y_test = train_test_split(*load(return_X_y=True), random_state=0)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", estimator(random_state=0))])

    start = time.perf_counter()
    search = GridSearchCV(pipeline, grid, cv=3).fit(X_train, y_train)
    seconds = time.perf_counter() - start

    name, score = load.__name__.removeprefix("load_"), search.score(X_test, y_test)
    print(f"{name:15}{estimator.__name__:24}{score:10.3f}{seconds:8.2f} s   {search.best_params_}")
