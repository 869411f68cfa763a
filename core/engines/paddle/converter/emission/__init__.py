"""Emits Paddle's static program from the IR."""
