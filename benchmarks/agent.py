"""What recording costs a stock agent in a long conversation, beside the same agent with only its `SqliteSaver`.

    python -m benchmarks.agent

The model answers at once, so nothing hides the cost. The time is that of the turns, without the imports.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = Path(__file__).with_name("agent_cost.py")
CPU_LIMIT = 2
GROWTH_LIMIT = 12  # of the bytes that we add, at ten times the turns


def run(mode: str, turns: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", str(PROGRAM), mode, str(turns), str(Path(folder, "agent.sqlite"))]
        figures: dict[str, float] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return figures


def main() -> int:
    pairs = [(run("stock", 100), run("record", 100)) for _ in range(5)]
    stock, ours = (statistics.median(it["seconds"] for it in side) for side in zip(*pairs, strict=True))
    short = run("record", 10)["bytes"] - run("stock", 10)["bytes"]
    long = pairs[0][1]["bytes"] - pairs[0][0]["bytes"]
    rows = [
        ("CPU of 100 turns, against stock", f"{stock:.2f} s | {ours:.2f} s", ours / stock, CPU_LIMIT),
        ("Bytes added at 100 turns, against 10", f"{short:,} | {long:,}", long / short, GROWTH_LIMIT),
    ]
    print("| Work | Yardstick | Ours | Ratio | At most |\n|---|---|---|---|---|")
    for work, figures, ratio, limit in rows:
        print(f"| {work} | {figures} | {ratio:.2f} | {limit}{'' if ratio <= limit else ' (missed)'} |")
    return 0 if all(ratio <= limit for *_, ratio, limit in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
