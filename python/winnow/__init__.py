"""Says whether a kernel is right, how fast it is and what limits it."""

import importlib

TYPE_CHECKING = False  # Importing typing would slow down every command.
if TYPE_CHECKING:
    from winnow._capture import capture as capture
    from winnow._compare import compare as compare
    from winnow._compare.packages import load_package as load_package
    from winnow._compare.results import Comparison as Comparison
    from winnow._compare.results import Measurement as Measurement
    from winnow._hotspots import Hotspot as Hotspot
    from winnow._hotspots import Hotspots as Hotspots
    from winnow._hotspots import hotspots as hotspots
    from winnow._judge import Judge as Judge
    from winnow._judge import evaluate as evaluate
    from winnow._optimize import optimize as optimize
    from winnow._optimize.bundle import bundle as bundle
    from winnow._optimize.choice import choose_modules as choose_modules
    from winnow._optimize.commands import RunOptions as RunOptions
    from winnow._optimize.commands import export as export
    from winnow._optimize.commands import run as run
    from winnow._optimize.report import Report as Report
    from winnow._records import Evaluation as Evaluation
    from winnow._records import ToolResult as ToolResult
    from winnow._requests import Options as Options
    from winnow._requests import Source as Source
    from winnow._requests import VerdictOptions as VerdictOptions
    from winnow._requests import suite_problem as suite_problem
    from winnow._toolbox import Toolbox as Toolbox
    from winnow.errors import Cancelled as Cancelled
    from winnow.errors import DeadlineExceeded as DeadlineExceeded
    from winnow.errors import InfrastructureError as InfrastructureError
    from winnow.errors import UsageError as UsageError

# Each name is imported on first use, from the module given here.
_HOMES = {
    "capture": "_capture",
    "hotspots": "_hotspots",
    "Hotspot": "_hotspots",
    "Hotspots": "_hotspots",
    "compare": "_compare",
    "load_package": "_compare.packages",
    "Comparison": "_compare.results",
    "Measurement": "_compare.results",
    "optimize": "_optimize",
    "bundle": "_optimize.bundle",
    "choose_modules": "_optimize.choice",
    "RunOptions": "_optimize.commands",
    "export": "_optimize.commands",
    "run": "_optimize.commands",
    "Report": "_optimize.report",
    "evaluate": "_judge",
    "Judge": "_judge",
    "Evaluation": "_records",
    "ToolResult": "_records",
    "Options": "_requests",
    "VerdictOptions": "_requests",
    "Source": "_requests",
    "suite_problem": "_requests",
    "Toolbox": "_toolbox",
    "Cancelled": "errors",
    "DeadlineExceeded": "errors",
    "InfrastructureError": "errors",
    "UsageError": "errors",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, "ops", "rewards"})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("ops", "rewards"):
            return importlib.import_module(f"winnow.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'winnow' has no attribute {name!r}")
        return getattr(importlib.import_module(f"winnow.{_HOMES[name]}"), name)
