# Check formatting and style (of the files given, or of everything)
need build test lint
build_in build # clang-tidy needs the compile commands and the generated headers

if (($#)); then
    mapfile -t files < <(git ls-files --cached --others --exclude-standard -- "$@")
else
    mapfile -t files < <(git ls-files --cached --others --exclude-standard)
fi
failed=()

# matching PATTERN [EXCEPT] lists the files that match one extended regular expression, and not another.
matching() {
    printf '%s\n' "${files[@]}" | grep -E "$1" | grep -Ev "${2:-^$}" || true
}

# check BATCH COMMAND... runs COMMAND on the files named on standard input, BATCH at a time.
check() {
    xargs -r -d '\n' -n "$1" -P "$(nproc)" "${@:2}" || failed+=("$2")
}

# Programs that are profiled keep the shape that they are measured in, and many are odd on purpose.
profiled='^(bench/workloads|tests/hazards)/'
compiled() {
    grep -Fxf <(sed -n "s|^ *\"file\": \"$PWD/\(.*\)\",\?$|\1|p" build/compile_commands.json) "$@" || true
}

check 50 clang-format --dry-run --Werror < <(matching '\.(c|h|cpp)$' "$profiled")
check 1 scripts/tidy -p build < <(matching '\.c$' | compiled)
check 1 scripts/tidy < <(matching '^tests/.*\.c$' "$profiled" | compiled -v)
check 1000 flake8 < <(matching '\.py$' '^bench/workloads/')
check 1000 mypy --cache-dir build/mypy < <(matching '\.py$' "^tests/|$profiled")
check 1000 shellcheck --shell bash --external-sources < <(matching '\.(sh|bash)$|^(dev|\.ci/run|scripts/tidy)$')

if (($# == 0)); then
    scripts/check_includes.py || failed+=(includes)
    for linter in scripts/lint/*.sh; do
        [[ -f $linter ]] || continue
        # Each runs in the background so that `set -e` holds in it; it has this script's functions.
        # shellcheck source=/dev/null
        source "$linter" &
        wait $! || failed+=("$linter")
    done
fi

if ((${#failed[@]})); then
    echo "dev: lint failed: ${failed[*]}" >&2
    exit 1
fi
