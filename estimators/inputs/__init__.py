"""The one door for X and sample weights: whatever users hold goes in, checked floats come out."""

from .learning import learn_schema
from .schema import Schema
from .table import Labelled, Table
from .weights import read_weights

__all__ = ["Labelled", "Schema", "Table", "learn_schema", "read_weights"]
