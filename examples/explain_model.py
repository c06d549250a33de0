"""Explain a model of tumours: which columns it relies on, and why it judges one case as it does."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from headwood import BoostedTreesClassifier
from headwood.plots import ContributionDisplay, ImportanceDisplay, TrainingCurveDisplay, TreeDisplay

data = load_breast_cancer(as_frame=True)
X, X_new, y, y_new = train_test_split(data.data, data.target_names[data.target], random_state=0)
model = BoostedTreesClassifier(random_state=0).fit(X, y)
print(f"Accuracy on new cases: {model.score(X_new, y_new):.3f}")

terms = model.predict_contributions(X_new)
case = np.abs(model.predict_raw(X_new)).argmin()
print(f"The closest call, in log odds of {model.classes_[1]}:")
print(f"{terms[case, -1]:+7.2f}  baseline")
for column in np.argsort(-np.abs(terms[case, :-1]))[:5]:
    print(f"{terms[case, column]:+7.2f}  {X.columns[column]} = {X_new.iloc[case, column]:g}")
print(f"{terms[case].sum():+7.2f}  with all the columns")

# A notebook shows these. In a script, call matplotlib.pyplot.show() or `.figure_.savefig(path)`.
TrainingCurveDisplay.from_estimator(model)
ImportanceDisplay.from_estimator(model, X_new, max_features=10)
ContributionDisplay.from_estimator(model, X_new, row=case)
TreeDisplay.from_estimator(model)
