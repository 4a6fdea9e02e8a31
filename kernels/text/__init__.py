"""Parsing text on the GPU. The host parsers of `gpuflow.formats.text` are its CPU path."""
