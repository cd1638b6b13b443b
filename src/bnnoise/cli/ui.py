"""`bnnoise ui`"""

import argparse


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("bnnoise ui", description="Browse the runs in MLflow.")
    parser.add_argument("--port", type=int, help="on 127.0.0.1 (default: 5000, or the next free)")
    port = parser.parse_args(arguments).port

    from bnnoise.tracking.server import free_port, serve
    from bnnoise.tracking.store import Store

    store = Store()
    store.open()
    if store.uri.startswith("http"):
        print(f"The tracking server has its own UI. Open {store}")
        return 0
    port = free_port(port)
    print(f"Serving {store} at http://127.0.0.1:{port}. Stop with Ctrl-C.", flush=True)
    serve(store, port)
