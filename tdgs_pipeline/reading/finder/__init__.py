"""The one finder of channels, their names and their time in a tree of arrays."""
