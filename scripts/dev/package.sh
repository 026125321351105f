# Build a Debian package, in build/
need build package
build_in build
umask 022
cpack --config build/CPackConfig.cmake -B build
