# Fuzz the D compiler and interpreter for a minute (arguments go to libFuzzer)
need build fuzz
CC=clang cmake -S . -B build-fuzz -G Ninja -DCALLTIME_FUZZ=ON -DCALLTIME_SANITIZE=ON \
    -DBUILD_TESTING=OFF --log-level=WARNING >/dev/null
cmake --build build-fuzz --target fuzz_d
mkdir -p build-fuzz/corpus
G_SLICE=always-malloc build-fuzz/src/d/fuzz_d -max_total_time=60 -max_len=4096 -timeout=10 \
    -close_fd_mask=2 -artifact_prefix=build-fuzz/ "$@" build-fuzz/corpus tests/d examples
