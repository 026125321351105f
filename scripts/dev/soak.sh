# Run the distribution's programs with and without calltime and compare (all, or those named)
need build soak
build_in build
python3 scripts/soak/soak.py "$@"
