"""Boosting on rows that lie on Dask workers. Importing this imports Dask.

The client runs the same course of training as a local fit, and chooses every split. A module here
holds one stage: the client's stand-in for it, and what that has the workers do.
"""

from .site import open_site

__all__ = ["open_site"]
