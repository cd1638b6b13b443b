"""MLflow's own web application, whose page gains a script that makes the prepared view last."""

from pathlib import Path

from flask import request
from mlflow.server import app as flask_app
from mlflow.server.fastapi_app import app

from bnnoise.tracking.views import VIEW_FILE

__all__ = ["app"]


@flask_app.before_request
def _page_with_defaults() -> str | None:
    """Answer the request for MLflow's one page, and leave all others to MLflow."""
    if request.path != "/":
        return None
    page = Path(str(flask_app.static_folder), "index.html").read_text(encoding="utf-8")
    script = Path(__file__).with_name("browser_defaults.js").read_text(encoding="utf-8")
    call = f"setBrowserDefaults({VIEW_FILE.read_text(encoding='utf-8')});"
    return page.replace("</head>", f"<script>{script}{call}</script></head>", 1)
