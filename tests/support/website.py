"""A web server and a proxy on loopback. Each keeps the requests that it gets."""

import base64
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit


class Request(NamedTuple):
    path: str
    headers: object
    body: bytes


class QuietHandler(BaseHTTPRequestHandler):
    def received(self):
        return Request(self.path, self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))

    def log_message(self, *arguments):
        pass


class Server:
    def __init__(self, handler, context=None):
        self.requests = []
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.port = self.server.server_port
        if context:
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


class Website(Server):
    def __init__(self, context=None):
        self.answers = [(200, b"ok", {})]
        """Each is given once, but the last for ever.

        An answer is a status, a body and headers; or an iterator of raw bytes; or a function from a request to either.
        """
        site = self

        class Handler(QuietHandler):
            def do_GET(self):
                request = self.received()
                site.requests.append(request)
                answer = site.answers.pop(0) if len(site.answers) > 1 else site.answers[0]
                if callable(answer):
                    answer = answer(request)
                with suppress(ConnectionError):
                    if isinstance(answer, tuple):
                        self.reply(*answer)
                    else:
                        self.wfile.writelines(answer)

            do_POST = do_GET

            def reply(self, status, body, headers):
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

        super().__init__(Handler, context)
        self.url = f"{'https' if context else 'http'}://localhost:{self.port}"


class Proxy(Server):
    """Tunnels https by CONNECT and forwards plain gets, to ports on this machine only."""

    def __init__(self):
        self.login = None
        """The `user:password` that it demands."""
        proxy = self

        class Handler(QuietHandler):
            def do_CONNECT(self):
                if self.admitted():
                    with socket.create_connection(("127.0.0.1", urlsplit(f"//{self.path}").port)) as target:
                        self.send_response(200)
                        self.end_headers()
                        relay(self.connection, target)

            def do_GET(self):
                if self.admitted():
                    url = urlsplit(self.path)
                    with socket.create_connection(("127.0.0.1", url.port)) as target:
                        target.sendall(f"GET {url.path or '/'} HTTP/1.0\r\n\r\n".encode())
                        relay(self.connection, target)

            def admitted(self):
                proxy.requests.append(self.received())
                given = base64.b64decode(self.headers.get("Proxy-Authorization", "").removeprefix("Basic "))
                if proxy.login and given != proxy.login.encode():
                    self.send_error(407)
                    return False
                return True

        super().__init__(Handler)


def relay(one, other):
    peers = {one: other, other: one}
    with suppress(ConnectionError):
        while True:
            for source in select.select(list(peers), [], [])[0]:
                data = source.recv(65_536)
                if not data:
                    return
                peers[source].sendall(data)
