"""Recognizing the types of other libraries without importing them."""

import sys

import numpy as np


def _is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` without importing `module`: if it is not loaded, no instance can exist."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_masked(value: object) -> bool:
    """Whether it is one of NumPy's masked arrays, without importing `numpy.ma`."""
    return isinstance(value, np.ndarray) and hasattr(value, "mask")


def is_torch(value: object) -> bool:
    return _is_instance(value, "torch", "Tensor")


def is_pandas_frame(value: object) -> bool:
    return _is_instance(value, "pandas", "DataFrame")


def is_pandas_series(value: object) -> bool:
    return _is_instance(value, "pandas", "Series")


def is_polars_frame(value: object) -> bool:
    return _is_instance(value, "polars", "DataFrame")


def is_polars_series(value: object) -> bool:
    return _is_instance(value, "polars", "Series")


def is_meshio_block(value: object) -> bool:
    return _is_instance(value, "meshio", "CellBlock")


def is_dask_frame(value: object) -> bool:
    return _is_instance(value, "dask.dataframe", "DataFrame")
