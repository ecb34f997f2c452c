"""Runs every benchmark, each in its own process. It exits 1 if any misses its target."""

import subprocess
import sys

results = []
for name in sys.argv[1:] or ("agent", "loops", "recording", "reading", "large_databases", "browser", "scaling"):
    print(f"\n## {name}\n", flush=True)
    results.append(subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode)
sys.exit(max(results))
