"""Plain HTTP to servers on this machine, whatever proxy the environment names."""

import http.client
from contextlib import closing


def fetch(port: int, path: str, body: bytes | None = None, timeout: float = 30.0) -> tuple[int, bytes]:
    """GET the path, or POST the body to it. Returns the status and the answer; failures are `OSError`."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)) as connection:
        try:
            connection.request("GET" if body is None else "POST", path, body)
            response = connection.getresponse()
            return response.status, response.read()
        except http.client.HTTPException as error:
            raise ConnectionError(f"broken answer from port {port}: {error!r}") from error


def answers(port: int, path: str) -> bool:
    try:
        return fetch(port, path, timeout=5)[0] == 200
    except OSError:
        return False
