"""The verifiers. Each takes the inputs and then the result, and raises `VerificationError` if that is wrong.

`import gpuflow` imports every module here, so `@verify.register` is all that a new verifier needs.
"""
