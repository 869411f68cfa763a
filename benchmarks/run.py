"""Run the benchmarks named on the command line, or all, each in a separate single-threaded process."""

import os
import subprocess
import sys
from pathlib import Path

BENCHMARK_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "GLOG_minloglevel": "2"}

for name in sys.argv[1:] or ("executor", "debugging", "workflows", "training", "interrupts", "scaling", "view"):
    print(f"\n== {name}", flush=True)
    script = Path(__file__).with_name(f"{name}.py")
    subprocess.run([sys.executable, "-W", "ignore", script], env=os.environ | BENCHMARK_ENVIRONMENT, check=True)
