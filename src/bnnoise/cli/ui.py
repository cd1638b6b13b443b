"""`bnnoise ui`"""

import argparse
import socket

from bnnoise.errors import InputError


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("bnnoise ui", description="Browse the runs in MLflow.")
    parser.add_argument("--port", type=int, default=5000, help="on 127.0.0.1 (default: 5000)")
    port = parser.parse_args(arguments).port

    from bnnoise.tracking.server import serve
    from bnnoise.tracking.store import Store

    store = Store()
    store.open()
    if store.uri.startswith("http"):
        print(f"The tracking server has its own UI. Open {store}")
        return 0
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise InputError(f"Port {port} is taken or not allowed. Choose one with --port.") from None
    print(f"Serving {store} at http://127.0.0.1:{port}. Stop with Ctrl-C.", flush=True)
    serve(store, port)
