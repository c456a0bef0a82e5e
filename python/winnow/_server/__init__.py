"""`winnow serve --http`. It only carries requests: what a client may ask is decided by service::Gate."""

import importlib.util

from winnow._server.settings import Settings
from winnow.errors import UsageError

_PACKAGES = {"aiohttp": "aiohttp", "prometheus_client": "prometheus-client"}


def serve(settings: bytes) -> None:
    """For the native core. Returns when a signal ends the server."""
    checked = Settings.read(settings)
    if missing := [name for module, name in _PACKAGES.items() if importlib.util.find_spec(module) is None]:
        raise UsageError(f"--http needs more packages: pip install {' '.join(missing)}")
    from winnow._server.app import run

    run(checked)
