"""Tag short texts, given a list of strings for each, through a pipeline and a grid search."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.pipeline import Pipeline

from headwood import SDCAClassifier
from headwood.scoring import scorer

TOPICS = {
    "grain": "harvest silo bushel crop drought tonnes farmers export",
    "oil": "barrel crude refinery pipeline drilling tanker output export",
    "rates": "bank inflation bond yield lending policy currency output",
    "shipping": "port cargo tanker freight vessel canal strike tonnes",
}
FILLER = "the a of in said today week report market prices rose fell after officials expect"


def make_news(n_texts: int) -> tuple[list[str], list[list[str]]]:
    """Make up headlines about no topic, one, or several."""
    rng = np.random.default_rng(0)
    texts, tags = [], []
    for _ in range(n_texts):
        topics = [topic for topic in TOPICS if rng.random() < 0.3]
        words = [*rng.choice(FILLER.split(), 8), rng.choice(" ".join(TOPICS.values()).split())]
        for topic in topics:
            words.extend(rng.choice(TOPICS[topic].split(), 3))
        texts.append(" ".join(rng.permutation(words)))
        tags.append(topics)
    return texts, tags


def main() -> None:
    texts, tags = make_news(3000)
    train_texts, test_texts, train_tags, test_tags = train_test_split(texts, tags, random_state=0)

    search = GridSearchCV(
        Pipeline([("words", TfidfVectorizer()), ("tagger", SDCAClassifier(random_state=0))]),
        {"words__ngram_range": [(1, 1), (1, 2)], "tagger__l2_regularization": [0.01, 0.1, 1.0]},
        # scikit-learn's own scorers and its integer `cv` cannot read lists of tags.
        scoring=scorer("loss"),
        cv=KFold(3),
    ).fit(train_texts, train_tags)

    best = search.best_estimator_
    tagger = best["tagger"]
    print("Best settings:", search.best_params_)
    print(f"Proved within {tagger.dual_gap_ / tagger.objective_:.0e} of the optimum")
    print(f"Test texts with every tag right: {best.score(test_texts, test_tags):.1%}")
    headlines = ["drought hits crop as port strike delays cargo", "bank said bond yield rose"]
    for headline, found in zip(headlines, best.predict(headlines), strict=True):
        print(f"{headline!r}: {found}")


if __name__ == "__main__":
    main()
