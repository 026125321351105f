# Makes a database and serves it on the given port. PostgreSQL refuses to run as root.
set -e
if [ "$(id -u)" = 0 ]; then
    chown nobody .
    exec setpriv --reuid=nobody --regid=nogroup --clear-groups sh "$0" "$@"
fi
initdb --no-sync --no-locale --auth=trust --username=soak data
exec postgres -D data -h 127.0.0.1 -p "$1" -k '' -c fsync=off
