# Checks the types, style and formatting of the HTML report's script.
command -v npm >/dev/null || need node
npm --prefix web ci --no-audit --no-fund --ignore-scripts --loglevel error >/dev/null
npm --prefix web run --silent lint
