"""Self-contained pages: no scripts, no requests, and every value escaped."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def render(template: str, **values: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader("bnnoise.output"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["inline"] = _inline
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["whole"] = "{:,.0f}".format
    return environment.get_template(template).render(**values).encode()


def _inline(image: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(image).decode()
