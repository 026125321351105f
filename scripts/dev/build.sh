# Build build/bin/calltime
need build
build_in build
