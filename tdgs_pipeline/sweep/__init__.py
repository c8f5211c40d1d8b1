"""Doing one thing to every array of many inputs: here, in local processes or on a cluster."""
