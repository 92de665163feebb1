"""A chat server for faults, which a real one does not have on request."""

import json
import math
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.samples import MOODS


def completion(text, rivals=None, finish="stop"):
    """`rivals` has the probability of each first token."""
    listed = [{"token": token, "logprob": math.log(share)} for token, share in (rivals or {}).items()]
    logprobs = rivals and {"content": [{"token": text, "logprob": math.log(rivals[text]), "top_logprobs": listed}]}
    return {"choices": [{"message": {"content": text}, "logprobs": logprobs, "finish_reason": finish}]}


def by_mood(request):
    """Right but for negations, and lost for words at a grey lamp."""
    message = request["messages"][0]["content"]
    if "lamp" in message and "grey" in message:
        return 200, completion("I would rather not say.")
    mood = next((name for name, words in MOODS.items() if any(word in message for word in words)), "neutral")
    sure = 0.5 if " not " in message.partition("Answer")[0] else 0.8
    shares = dict.fromkeys(MOODS, (0.9 - sure) / 2) | {mood: sure, "Well": 0.1}
    return 200, completion(mood, shares if request.get("logprobs") else None)


@contextmanager
def mock_chat(reply=by_mood, pause=0.0):
    """`reply` gives a status and a body. The server has its `url`, the `requests` and the `most_at_once`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                server.requests.append(request := request | {"key": self.headers["Authorization"]})
                server.open += 1
                server.most_at_once = max(server.most_at_once, server.open)
                status, body = server.reply(request)
            time.sleep(pause)
            with lock:
                server.open -= 1
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        lock, server.reply, server.requests, server.open, server.most_at_once = threading.Lock(), reply, [], 0, 0
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
