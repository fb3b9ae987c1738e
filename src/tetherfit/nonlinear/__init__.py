"""Curves and likelihoods that users write, fitted under constraints."""
