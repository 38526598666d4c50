"""The Python workload. Like loop.c, it does as many rounds as each line of input says, and prints the nanoseconds."""
import json
import sys
import time


def one_round():
    rows = [{"id": i, "name": f"atom-{i}", "at": [i * 0.5, i * 1.5, i * 2.5]} for i in range(100)]
    rows = json.loads(json.dumps(rows))
    return sorted((row["name"].upper(), sum(row["at"])) for row in rows)


for line in sys.stdin:
    began = time.perf_counter_ns()
    for _ in range(int(line)):
        one_round()
    print(time.perf_counter_ns() - began, flush=True)
