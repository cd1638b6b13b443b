"""Self-contained HTML pages, which have no scripts, make no requests and escape every value."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from bnnoise.output.text import percent


def png(figure: Figure, dpi: int = 130) -> bytes:
    """Render a figure as a PNG with a palette, which suits a plot and keeps pages small."""
    figure.set_dpi(dpi)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    image = image.quantize(128, Image.Quantize.FASTOCTREE)
    # A palette's colours are means, which would leave the background not quite white.
    image.putpalette([255 if level > 251 else level for level in image.getpalette() or []])
    buffer = io.BytesIO()
    image.save(buffer, "png", dpi=(dpi, dpi))
    return buffer.getvalue()


def render(template: str, **values: Any) -> bytes:
    """Fill in one of the package's templates, and return the page in UTF-8."""
    environment = Environment(
        loader=PackageLoader("bnnoise.output"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["inline"] = _inline
    environment.filters["percent"] = percent
    environment.filters["whole"] = "{:,.0f}".format
    return environment.get_template(template).render(**values).encode()


def _inline(image: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(image).decode()
