# Test against the Ruby, Python and Java versions of conda-forge (all, or such as ruby=3.4; needs micromamba)
need build test
if ! command -v micromamba >/dev/null; then
    echo "dev: this task installs runtimes with micromamba, which is not on the PATH" >&2
    exit 1
fi
build_in build >/dev/null

(($#)) || set -- ruby={3.1,3.2,3.3,3.4,4.0} python=3.{9..15} python-freethreading=3.{13,14} \
    openjdk={17,21,25}
failed=()
for package in "$@"; do
    case $package in
    ruby=*) language=ruby program=ruby ;;
    python=* | python-freethreading=*) language=python program=python3 ;;
    openjdk=*) language=java program=java ;;
    *)
        echo "dev: $package is not ruby=VERSION, python=VERSION, python-freethreading=VERSION or openjdk=VERSION" >&2
        exit 2
        ;;
    esac
    prefix=${XDG_CACHE_HOME:-$HOME/.cache}/calltime/runtimes/${package/=/-}
    echo "== $package"
    {
        [[ -x $prefix/bin/$program ]] || micromamba create -qy -p "$prefix" -c conda-forge "$package"
    } && env "CALLTIME_TEST_${language^^}=$prefix/bin/$program" \
        pytest-3 -q -p no:cacheprovider "tests/test_$language.py" tests/test_sampling.py \
        -k "not test_sampling or test_${language}_" || failed+=("$package")
done

if ((${#failed[@]})); then
    echo "dev: failed with ${failed[*]}" >&2
    exit 1
fi
