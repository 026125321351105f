# Build, then profile SQLite at work and show a few views
need build
build_in build
PATH=$PWD/build/bin:$PATH
mkdir -p build/demo
cc -O2 -g bench/workloads/sqlite.c -o build/demo/sqlite -l:libsqlite3.a -lm
cd build/demo || exit

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

show calltime -- ./sqlite
show calltime tree --top 15
show calltime callers --function sqlite3BtreeInsert
show calltime dist --function sqlite3_step
show calltime html -o report.html
printf '\nOpen %s in a browser, or try build/bin/calltime -- YOUR-PROGRAM\n' "$PWD/report.html"
