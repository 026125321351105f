# Build and run the tests, then the tool's tests under ASan and UBSan (arguments go to ctest)
need build test
build_in build
ctest --test-dir build --output-on-failure -j "$(nproc)" "$@"
build_in build-sanitized -DCALLTIME_SANITIZE=ON
ctest --test-dir build-sanitized --output-on-failure -j "$(nproc)" "$@"
