#!/usr/bin/env python3
"""Call the JSON API at $API_BASE_URL with the bearer token in $API_TOKEN, and print the reply.

Anything but GET is only previewed until --send is given.
Exits 1 when the call fails, and 2 on unusable input.
"""

import argparse
import json
import os
import re
import sys
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

TIMEOUT_SECONDS = 30
ERROR_CHARACTERS = 300
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def build_request(method: str, path: str, body: Path | None, token: str) -> Request:
    base = os.environ.get("API_BASE_URL", "").strip().rstrip("/")
    server = urlsplit(base)
    if server.scheme != "https" and not (server.scheme == "http" and server.hostname in LOOPBACK):
        raise ValueError(
            "set API_BASE_URL to the API's https:// address (http:// is for localhost only)"
        )
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError("set API_TOKEN to the token alone, with no spaces or line breaks")
    if not path.startswith("/"):
        raise ValueError("start the path with '/'; the host comes from API_BASE_URL")
    try:
        data = (
            json.dumps(json.loads(body.read_bytes()), ensure_ascii=False).encode() if body else None
        )
    except ValueError as error:
        raise ValueError(f"{body} is not JSON: {error}") from None
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    return Request(base + quote(path, safe="/?&=%+,:"), data, headers, method=method)


def send(request: Request, timeout: float) -> tuple[int, str]:
    """The reply's status and text. No redirect is followed, so the token reaches one host only."""
    opener = OpenerDirector()
    for handler in (
        (HTTPSHandler(), ProxyHandler()) if request.type == "https" else (HTTPHandler(),)
    ):
        opener.add_handler(handler)
    with opener.open(request, timeout=timeout) as reply:
        if 'rel="next"' in reply.headers.get("Link", ""):
            print("There are more pages.", file=sys.stderr)
        return reply.status, reply.read().decode("utf-8", errors="replace")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", type=str.upper, choices=["GET", "POST", "PUT", "PATCH", "DELETE"])
    parser.add_argument(
        "path", help="the path and query, such as /repos/acme/shop/issues?state=open"
    )
    parser.add_argument("--body", type=Path, help="a JSON file to send")
    parser.add_argument("--send", action="store_true", help="carry out a write")
    parser.add_argument(
        "--timeout", type=float, default=TIMEOUT_SECONDS, help="seconds (%(default)s)"
    )
    args = parser.parse_args()
    token = os.environ.get("API_TOKEN", "").strip()

    def redact(text: object) -> str:
        """Servers sometimes repeat the credentials that they were sent."""
        return str(text).replace(token, "[token]") if token else str(text)

    try:
        request = build_request(args.method, args.path, args.body, token)
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {redact(error)}\n")
    if args.method != "GET" and not args.send:
        body = request.data.decode() if isinstance(request.data, bytes) else "(no body)"
        print(redact(f"{args.method} {request.full_url}\n{body}\nNot sent. Add --send to send it."))
        return
    try:
        status, text = send(request, args.timeout)
    except (OSError, HTTPException, ValueError) as error:
        parser.exit(1, f"error: no usable reply from the server: {redact(error).strip()}\n")
    if status >= 300:
        parser.exit(
            1, f"error: HTTP {status} {' '.join(redact(text).split())[:ERROR_CHARACTERS]}\n"
        )
    print(redact(text))


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    main()
