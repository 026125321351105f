# Run calltime and its peers side by side (all benchmarks, or those named; --list lists them)
need build bench
build_in build
python3 bench/run.py "$@"
