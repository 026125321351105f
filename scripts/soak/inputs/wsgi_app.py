from collections.abc import Callable


def serve(request: dict[str, str], start: Callable[[str, list[str]], object]) -> list[bytes]:
    start("200 OK", [])
    return [request["PATH_INFO"].upper().encode()]
