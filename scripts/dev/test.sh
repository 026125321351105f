# Build and run the tests, then the tool's tests under ASan and UBSan (arguments go to ctest)
need build test

# What this machine could not test is listed last, whether or not the rest passed.
logs=()
list_skips() {
    local skips
    skips=$(sed -n 's/^SKIPPED \[[0-9]*\] /  /p' "${logs[@]}" /dev/null | sort -u)
    printf '\nSkipped on this machine:\n%s\n' "${skips:-  nothing}"
}
trap list_skips EXIT

# test_in FOLDER [CTEST OPTION...]
test_in() {
    logs+=("$1/Testing/Temporary/LastTest.log")
    ctest --test-dir "$1" --output-on-failure -j "$(nproc)" "${@:2}"
}

build_in build
test_in build "$@"
build_in build-sanitized -DCALLTIME_SANITIZE=ON
test_in build-sanitized "$@"
