"""An HTTP relay on loopback, in front of a hub: it records what passes, and can answer in the hub's place."""

import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Relay:
    """`exchanges` holds the bodies that passed. Set `instead` to a function from a request's JSON to
    `(status, body, headers)`, or to `None` where that request should pass."""

    def __init__(self, hub_url):
        self.exchanges = []
        self.instead = lambda request: None
        relay, hub = self, urlsplit(hub_url).netloc

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                sent = self.rfile.read(int(self.headers["Content-Length"]))
                status, body, headers = relay.instead(json.loads(sent)) or self.pass_on(sent)
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                relay.exchanges.append((sent, body))
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def pass_on(self, sent):
                connection = http.client.HTTPConnection(hub, timeout=120)
                try:
                    connection.request("POST", self.path, sent, {**self.headers, "Accept-Encoding": "identity"})
                    response = connection.getresponse()
                    return response.status, response.read(), {}
                finally:
                    connection.close()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
