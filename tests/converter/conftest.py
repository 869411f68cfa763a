import importlib.util

# These modules import Paddle, which the environment for the built-in engine lacks.
collect_ignore_glob = [] if importlib.util.find_spec("paddle") else ["*.py"]
