"""Model files and pickles.

`registry` names every class that a model may hold. A pickle carries their attributes as they are
(`pickles`). For a file they become a tree of JSON values and arrays (`tree`, `values`), and then
bytes (`container`, `planes`). `checks` says what each class must satisfy.
"""
