"""The exceptions that gpuflow raises."""


class GpuflowError(Exception):
    """The base of every error of gpuflow's own."""


class InputError(GpuflowError, ValueError):
    """A file, an array or an option is not what it must be."""


class WiringError(GpuflowError, TypeError):
    """Stages are called or connected in a way that cannot work."""


class VerificationError(GpuflowError):
    """A result does not have the property that defines it."""
