"""Fitting models. The only package that imports Lightning."""
