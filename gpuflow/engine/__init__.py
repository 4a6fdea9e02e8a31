"""Stages, pipelines and batches: the only part of gpuflow that knows how dask schedules."""

from gpuflow.engine.hooks import install_hooks

install_hooks()
