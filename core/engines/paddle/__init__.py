"""Real Paddle, observed. The only package that imports it."""
