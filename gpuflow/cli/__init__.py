"""The `gpuflow` command."""
