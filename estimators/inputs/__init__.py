"""The one door for X and sample weights: whatever users hold goes in, checked floats come out."""

from .schema import Schema, learn_schema
from .table import Labelled, Table
from .weights import read_weights

__all__ = ["Labelled", "Schema", "Table", "learn_schema", "read_weights"]
