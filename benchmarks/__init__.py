"""Timings and long simulations. Each module with a `main` is a command; see the Makefile."""
