"""Loads a file and prints its own process id. Then it calls each function that its input names, and
prints the call's CPU time in nanoseconds."""
import os
import sys
import time

functions = {"__name__": "workload"}
with open(sys.argv[1]) as source:
    exec(compile(source.read(), sys.argv[1], "exec"), functions)
print(os.getpid(), flush=True)
for line in sys.stdin:
    function = functions[line.strip()]
    start = time.thread_time_ns()
    function()
    print(time.thread_time_ns() - start, flush=True)
