"""The drawing functions. Each takes a value on the host, an empty matplotlib `Figure`, and keyword options.

`import gpuflow` imports every module here, so `@plot.register` is all that a new picture needs.
"""
