"""Stages and pipelines, and tracing a call into a plan."""
