"""The running bnnoise as a wheel, which a logged model carries so that no index is asked for it."""

import base64
import hashlib
import io
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import bnnoise
from bnnoise.methods.config_files import CONF
from bnnoise.version import __version__

NAME = f"bnnoise-{__version__}-py3-none-any.whl"
_INFO = f"bnnoise-{__version__}.dist-info"
_WHEEL = "Wheel-Version: 1.0\nGenerator: bnnoise\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def own_wheel() -> bytes:
    """Pack the installed files. Building the wheel would need the project's source and an index."""
    installed = distribution("bnnoise")
    files = _files_in(Path(bnnoise.__file__).parent, "bnnoise") | _files_in(CONF, "bnnoise/conf")
    for name in ("METADATA", "entry_points.txt"):
        files[f"{_INFO}/{name}"] = (installed.read_text(name) or "").encode()
    # An editable install keeps the metadata of the version that it was installed at.
    old, new = (f"\nVersion: {each}\n".encode() for each in (installed.version, __version__))
    files[f"{_INFO}/METADATA"] = files[f"{_INFO}/METADATA"].replace(old, new, 1)
    files[f"{_INFO}/WHEEL"] = _WHEEL.encode()
    record = [f"{name},sha256={_digest(content)},{len(content)}" for name, content in files.items()]
    files[f"{_INFO}/RECORD"] = "\n".join([*record, f"{_INFO}/RECORD,,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _files_in(folder: Path, prefix: str) -> dict[str, bytes]:
    paths = (path for path in sorted(folder.rglob("*")) if "__pycache__" not in path.parts)
    return {
        f"{prefix}/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for path in paths
        if path.is_file()
    }


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
