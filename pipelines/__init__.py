"""Ready-made pipelines. They hold wiring only, so each can serve as an example."""

from gpuflow.pipelines.color import color_file

__all__ = ["color_file"]
