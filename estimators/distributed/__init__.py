"""Fitting and predicting on Dask. Nothing here knows an engine.

This file and `dispatch` do not import Dask. The other modules do, so they are imported only once
a Dask collection has been seen.
"""

from .dispatch import is_dask, over_partitions, per_partition

__all__ = ["is_dask", "over_partitions", "per_partition"]
