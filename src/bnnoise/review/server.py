"""The review page's server, which listens on the loopback address and answers only that page."""

from typing import Any

from flask import Flask, Response, abort, request
from werkzeug import serving

from bnnoise.errors import InputError
from bnnoise.output.ports import first_free
from bnnoise.review import fields
from bnnoise.review.session import Session

_USUAL_PORTS = range(5050, 5060)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def make_app(session: Session) -> Flask:
    """Make the application that serves the page and its JSON API."""
    app = Flask(__name__)
    # Another name for this address would be a site that rebound its DNS to read the rows.
    # The port is not checked, because it may be another at the far end of an SSH tunnel.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=10_000)

    @app.before_request
    def only_from_the_page() -> None:
        """Refuse API requests from other sites, and from a page that shows another table.

        Requiring JSON makes a browser ask before another site may post, and nothing here agrees.
        """
        if request.path.startswith("/api/"):
            own_origin = request.host_url.removesuffix("/")
            if request.headers.get("Origin", own_origin) != own_origin:
                abort(403)
            if not isinstance(request.get_json(), dict):
                abort(400)
            if request.json.get("identity") not in (None, session.identity):
                raise InputError("The server now has another table. Reload the page.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(InputError)
    def refused(error: InputError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    @app.errorhandler(OSError)
    def unsaved(error: OSError) -> tuple[dict[str, str], int]:
        return {"error": f"That was not saved: {error.strerror}."}, 507

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("review.html")

    _add_api(app, session)
    return app


def _add_api(app: Flask, session: Session) -> None:
    """Add the routes that take and give JSON. The manual's page on the review page lists them."""

    def next_state(window: fields.Window, undone: int | None = None) -> dict[str, Any]:
        return session.state(
            window.goal,
            window.reviewer,
            queue=window.queue,
            skipped_after=window.skipped_after,
            undone=undone,
        )

    @app.post("/api/state")
    def state() -> dict[str, Any]:
        return next_state(fields.read(fields.Window, request.json))

    @app.post("/api/answer")
    def answer() -> dict[str, Any]:
        sent = fields.read(fields.Answering, request.json)
        outcome = session.answer(sent.row, sent.answer, sent.reviewer, sent.comment, sent.settles)
        return next_state(sent) | outcome

    @app.post("/api/undo")
    def undo() -> dict[str, Any]:
        sent = fields.read(fields.Undoing, request.json)
        restore = sent.restore.model_dump() if sent.restore else None
        outcome = session.undo(sent.row, sent.answer, sent.reviewer, restore)
        return next_state(sent, undone=sent.row) | outcome

    @app.post("/api/progress")
    def progress() -> dict[str, Any]:
        sent = fields.read(fields.Watching, request.json)
        entries = {each.row: each.entry for each in sent.entries}
        changed = session.changed_since(entries, sent.reviewer)
        return session.overview(sent.goal, sent.reviewer) | {"changed": changed}

    @app.post("/api/history")
    def history() -> dict[str, Any]:
        sent = fields.read(fields.Listing, request.json)
        return session.history(sent.reviewer, sent.start)

    @app.post("/api/disagreements")
    def disagreements() -> dict[str, Any]:
        sent = fields.read(fields.Listing, request.json)
        return session.disagreements(sent.reviewer, sent.start)

    @app.post("/api/row")
    def row() -> dict[str, Any]:
        sent = fields.read(fields.Reopening, request.json)
        return {"row": session.reopen(sent.row, sent.goal, sent.reviewer, sent.to_settle)}

    @app.post("/api/image")
    def image() -> dict[str, Any]:
        """Give a row's picture. A request names a row and never a file, so no other can be had."""
        return {"source": session.thumbnail(fields.read(fields.Viewing, request.json).row)}

    @app.post("/api/save")
    def save() -> dict[str, Any]:
        return session.save()


class _Quiet(serving.WSGIRequestHandler):
    def log_request(self, *_: object) -> None:
        pass


def make_server(session: Session, port: int | None) -> serving.BaseWSGIServer:
    """Bind a server to 127.0.0.1, on `port` or else on the first free one of the usual ports."""
    port = first_free(_USUAL_PORTS if port is None else [port])
    return serving.make_server("127.0.0.1", port, make_app(session), True, request_handler=_Quiet)
