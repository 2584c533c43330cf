"""A web server on loopback that gives scripted answers and keeps the requests."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Website:
    def __init__(self, context=None):
        self.requests, self.answers = [], [(200, b"ok", {})]
        """Each answer is given once, but the last for ever."""
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.requests.append(
                    (self.path, self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))
                )
                status, body, headers = site.answers.pop(0) if len(site.answers) > 1 else site.answers[0]
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if context:
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if context else 'http'}://localhost:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()
