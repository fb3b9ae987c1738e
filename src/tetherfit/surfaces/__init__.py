"""Quadratic response surfaces, fitted apart or sharing parts of their canonical form."""
