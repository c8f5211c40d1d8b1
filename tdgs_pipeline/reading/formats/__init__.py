"""Thin openers: each exposes one kind of file as a tree of arrays."""
