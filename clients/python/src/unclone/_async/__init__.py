"""The client itself. clients/generate.py makes the blocking one, in _sync, from these files."""
