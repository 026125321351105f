#!/bin/sh
for name in "$@"; do
        case $name in
    *.c) wc -l "$name" ;;
 esac
done
