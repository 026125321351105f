"""A planted fault in each of three web applications, found with default options."""
import contextlib
import http.client
import signal
import socket
import subprocess
import time

import pytest

from harness import CALLTIME, MS, PROGRAMS, Saved

REQUESTS = 10


def get(port, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
        client.request("GET", path)
        assert client.getresponse().status == 200


def record_server(command_for):
    """Returns the profile and the summary. The server takes over a socket that is listening."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [CALLTIME, "record", "--", *command_for(listener.fileno())]
        with subprocess.Popen([str(word) for word in command], pass_fds=[listener.fileno()],
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                              text=True) as recorder:
            try:
                for _ in range(REQUESTS):
                    for path in "/quick", "/slow", "/quick":
                        get(listener.getsockname()[1], path)
                time.sleep(0.1)
            finally:
                recorder.send_signal(signal.SIGTERM)
            summary = recorder.stderr.read()
    return Saved(), summary


@pytest.fixture(autouse=True)
def leave_no_bytecode(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def test_a_query_for_each_row_in_django_under_gunicorn():
    saved, summary = record_server(lambda fd: [
        "gunicorn", "--pythonpath", PROGRAMS / "python", "--bind", f"fd://{fd}", "shop"])
    assert "shop.py  titles" in summary
    below = saved.view("tree", "-f", "titles")
    assert saved.calls("titles") == REQUESTS
    assert sum(row["calls"] for row in below
               if row["name"] == "sqlite3.Cursor.execute") == 101 * REQUESTS


@pytest.mark.timed
def test_a_slow_await_in_aiohttp():
    saved, summary = record_server(lambda fd: [
        "/usr/bin/python3", PROGRAMS / "python" / "awaiting_server.py", fd])
    assert "Longest await: fetch_price was suspended" in summary
    assert saved["fetch_price"]["suspended_ns"] > REQUESTS * 49 * MS
    assert saved["fetch_stock"]["suspended_ns"] < saved["fetch_price"]["suspended_ns"] / 2


def test_a_slow_route_in_sinatra_under_puma():
    saved, summary = record_server(lambda fd: [
        "bash", "-c", f"exec 3<&{fd}; LISTEN_FDS=1 LISTEN_PID=$$ exec puma --quiet "
        f"--bind-to-activated-sockets=only {PROGRAMS / 'ruby' / 'routes.ru'}"])
    assert "routes.ru  Shop#GET /slow" in summary and "(eval)" not in summary
    assert saved.calls("Shop#GET /slow") == REQUESTS
    lines = saved.view("source", "-f", "*GET /slow")
    assert max(lines, key=lambda line: line["cpu_ns"] or 0)["source"].endswith("# slow")
    assert not saved["garbage collection"]["suspended_ns"]
