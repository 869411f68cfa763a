"""Checks the calls that the user's own code makes of `to_static` functions."""
