"""Packs the package into a wheel. It is compiled already, so pip needs neither setuptools nor a network."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

_ROOT = Path(__file__).resolve().parent


def _project() -> dict[str, str]:
    project: dict[str, str] = json.loads((_ROOT / "wheel.json").read_bytes())
    return project


def _package_files(name: str) -> dict[str, bytes]:
    paths = [
        path
        for path in sorted((_ROOT / name).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    ]
    return {path.relative_to(_ROOT).as_posix(): path.read_bytes() for path in paths}


def _metadata(project: dict[str, str]) -> bytes:
    fields = [
        "Metadata-Version: 2.1",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        "Requires-Python: >=3.10",
        "Requires-Dist: torch>=2.6",
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*fields, "", ""]).encode() + (_ROOT / "README.md").read_bytes()


def _record_line(path: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    quoted = path.replace('"', '""')
    return f'"{quoted}",sha256={digest},{len(content)}\n'


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    project = _project()
    stem, tag = f"{project['name'].lower()}-{project['version']}", project["tag"]
    files = _package_files(project["name"])
    pure = str(tag.endswith("-any")).lower()
    files[f"{stem}.dist-info/METADATA"] = _metadata(project)
    files[f"{stem}.dist-info/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: winnow\nRoot-Is-Purelib: {pure}\nTag: {tag}\n".encode()
    )
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join([*(_record_line(*file) for file in files.items()), f"{record},,\n"]).encode()
    with zipfile.ZipFile(Path(wheel_directory, f"{stem}-{tag}.whl"), "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return f"{stem}-{tag}.whl"


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    project = _project()
    stem = f"{project['name'].lower()}-{project['version']}"
    files = {
        name: (_ROOT / name).read_bytes()
        for name in ("README.md", "build_backend.py", "pyproject.toml", "wheel.json")
    }
    with tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive:
        for path, content in {
            **files,
            **_package_files(project["name"]),
            "PKG-INFO": _metadata(project),
        }.items():
            entry = tarfile.TarInfo(f"{stem}/{path}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return f"{stem}.tar.gz"
