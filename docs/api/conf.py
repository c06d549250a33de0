"""Settings for the API reference, which `make docs` builds from the docstrings."""

import re

project = "headwood"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "literal"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator"}
autodoc_typehints = "none"
napoleon_use_ivar = True
html_theme_options = {"page_width": "1200px"}


def hide_routing(app, what, name, member, skip, options):
    """Leave out the methods that scikit-learn adds for metadata routing."""
    return skip or name.endswith(("_request", "_routing"))


def keep_names(app, what, name, member, options, lines):
    """Keep n_iter_ or *coef_.shape in a shape from being read as a link or as emphasis."""
    marks = re.compile(r"((?<=[a-z])_(?=[,.)])|(?<=, )\*(?=[a-z]))(?![^`]*`[^`]*$)")
    lines[:] = [marks.sub(r"\\\1", line) if line.startswith(":") else line for line in lines]


def setup(app):
    app.connect("autodoc-skip-member", hide_routing)
    app.connect("autodoc-process-docstring", keep_names)
