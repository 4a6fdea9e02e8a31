"""Stages, pipelines and batches: the only part of gpuflow that knows how dask schedules."""
