"""Model files and pickles.

A model becomes a tree of JSON values and arrays (`tree`, `values`), which a pickle carries as it
is and a file as bytes (`container`, `planes`). Those modules know no engine. `loading` and
`checks` stand above the engines: they name every class that a file may hold, and say what each
must satisfy.
"""
