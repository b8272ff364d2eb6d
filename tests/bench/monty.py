"""Times pydantic-monty, as `peer.rs` asks."""

import sys
import time

from pydantic_monty import Monty

with Monty() as pool:
    for line in sys.stdin:
        times = []
        end = time.perf_counter_ns() + int(line) * 1_000_000
        while (start := time.perf_counter_ns()) < end:
            with pool.checkout() as session:
                assert session.feed_run("def run(): pass\nrun()") is None
            times.append(time.perf_counter_ns() - start)
        print(*times, flush=True)
