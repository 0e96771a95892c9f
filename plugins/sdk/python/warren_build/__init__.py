"""The part of `warren build` that prepares a Python project's packages for WASI. It runs on the build machine."""
