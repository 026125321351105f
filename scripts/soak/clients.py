"""A small client for each kind of server. Each returns a transcript that never varies."""
import http.client
import socket
import struct
from collections.abc import Callable

HOST = "127.0.0.1"
TIME_LIMIT = 60
ROUNDS = 40


def talk_http(port: int) -> bytes:
    transcript = b""
    for path in [*(f"/tree/{number}" for number in range(ROUNDS)), "/words", "/missing"]:
        connection = http.client.HTTPConnection(HOST, port, timeout=TIME_LIMIT)
        connection.request("GET", path, headers={"Connection": "close"})
        response = connection.getresponse()
        transcript += b"%d %s\n" % (response.status, response.read())
        connection.close()
    return transcript


def exchange(port: int, request: bytes) -> bytes:
    """Sends requests of which the last makes the server hang up, and gives all of its answers."""
    with socket.create_connection((HOST, port), TIME_LIMIT) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read()


def repeated(request: bytes) -> bytes:
    return b"".join(request.replace(b"#", b"%02d" % number) for number in range(ROUNDS))


def talk_redis(port: int) -> bytes:
    return exchange(port, repeated(b"ZADD z # m#\r\nINCR n\r\n") +
                    b"ZRANGE z 0 -1\r\nEVAL \"return redis.call('get', 'n')\" 0\r\nQUIT\r\n")


def talk_memcached(port: int) -> bytes:
    return exchange(port, repeated(b"set k# 0 0 2\r\n#\r\nincr k# 5\r\nget k#\r\n") + b"quit\r\n")


def talk_beanstalk(port: int) -> bytes:
    return exchange(port, repeated(b"put # 0 60 2\r\n#\r\nreserve\r\n") + b"quit\r\n")


def talk_dns(port: int) -> bytes:
    transcript = b""
    with socket.socket(type=socket.SOCK_DGRAM) as connection:
        connection.settimeout(TIME_LIMIT)
        connection.connect((HOST, port))
        for number in range(ROUNDS):
            header = struct.pack(">6H", number, 0, 1, 0, 0, 0)
            connection.send(header + b"\4soak\4test\0" + struct.pack(">2H", 1, 1))
            transcript += connection.recv(512)
    return transcript


def talk_postgres(port: int) -> bytes:
    def message(kind: bytes, body: bytes) -> bytes:
        return kind + struct.pack(">I", len(body) + 4) + body

    start = message(b"", struct.pack(">I", 3 << 16) + b"user\0soak\0database\0postgres\0\0")
    queries = [b"CREATE TABLE t AS SELECT i, md5(i::text) FROM generate_series(1, 5000) i",
               b"CREATE INDEX ON t (md5)", b"SELECT 1 / 0", b"SELECT * FROM t ORDER BY md5 LIMIT 9"]
    answer = exchange(port, start + b"".join(message(b"Q", query + b"\0") for query in queries) +
                      message(b"X", b""))
    # What comes before the first "ready for query" holds a process id and a random key.
    ready = message(b"Z", b"I")
    if ready not in answer:
        raise ConnectionRefusedError("the database is still starting")
    return answer[answer.index(ready):]


CLIENTS: dict[str, Callable[[int], bytes]] = {
    "http": talk_http, "redis": talk_redis, "memcached": talk_memcached,
    "beanstalk": talk_beanstalk, "dns": talk_dns, "postgres": talk_postgres}
