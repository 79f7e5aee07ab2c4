"""The server of the template `code-interpreter`: Jupyter kernels behind the API of E2B's SDKs.

Guests have this folder as the package `unclone_interpreter`.
"""
