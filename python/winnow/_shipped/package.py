"""One exported kernel, and the modules that use it."""

import fnmatch
import functools
import importlib
import json
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import Tensor, nn

from . import machine, trees
from .buffers import FixedBuffers
from .contract import Case, Contract
from .convention import Convention
from .dispatch import HANDED_OVER, Choice, Dispatcher, is_watched
from .extensions import CppExtension, Prebuilt
from .guards import Guards
from .inlining import Inlining
from .kernel import Kernel, tensor_at
from .launches import Launches
from .operator import Operator, refuse_second_derivatives
from .shortcut import NOT_TAKEN, TO_REFERENCE, Shortcut, make_shortcut
from .sources import Sources


class Package:
    def __init__(self, folder: Path) -> None:
        self.contract = Contract(folder)
        self.name: str = self.contract.facts["name"]
        self.verdict: dict[str, Any] = json.loads((folder / "verdict.json").read_bytes())
        uses_group = any(finding["code"] == "single_rank" for finding in self.verdict["findings"])
        self.guards = Guards(self.contract)
        self._verified = importlib.import_module(".._verified", __package__)
        self.dispatcher = Dispatcher(self.contract, self._verified, self.guards, uses_group)
        self.kernel: Kernel | None = None
        self.fallbacks: Counter[str] = Counter()
        self.operator = Operator(self.contract, self.guards, self._run_in_operator)
        self.launches = Launches(self.name, self.guards)
        self.inlining = Inlining(self.contract, self.launches, self._loaded_kernel, self.operator)
        self._classes: dict[str, Any] = {}
        self._swapped: dict[type, type] = {}
        self._is_loaded = False
        self._lock = threading.Lock()
        self._prebuilt: Prebuilt | None = None
        self._shortcut: Shortcut | None = None

    @functools.cached_property
    def sources(self) -> Sources:
        def provide(function: str, key: str, *request: Any) -> Any:
            if self._prebuilt is None:
                architecture, _ = machine.usable_devices(self.contract.facts)
                self._prebuilt = Prebuilt(
                    self.contract.folder, self.contract.facts["extensions"], architecture
                )
            built = self._prebuilt(function, key, *request)
            return self.launches.redirected(key, built) if isinstance(built, ModuleType) else built

        return Sources(self.contract, CppExtension(provide), self.launches.launcher)

    def load(self) -> None:
        """A machine that cannot run the kernel gets one warning, and the reference."""
        with self._lock:
            if self._is_loaded:
                return
            try:
                _, self.dispatcher.devices = machine.usable_devices(self.contract.facts)
                self.kernel = Kernel(self.contract, self.sources, self._verified, self.guards)
                self._classes = self.sources.classes
                if self.contract.facts["fixed_buffers"]:
                    self.dispatcher.buffers = FixedBuffers(self.contract, self.sources)
                self.dispatcher.obstacle = None
                if self.dispatcher.needs_only_checks():
                    self._shortcut = make_shortcut(
                        self.contract,
                        self._verified,
                        self.kernel,
                        self.dispatcher.devices,
                        self.guards.alignment,
                        self.result_of,
                    )
            except (machine.Unusable, ImportError, OSError) as error:
                self.dispatcher.obstacle = f"the kernel cannot run here: {error}"
                warnings.warn(
                    f"{self.name} uses the reference, because {self.dispatcher.obstacle}", stacklevel=3
                )
            self._is_loaded = True

    def _loaded_kernel(self) -> Kernel:
        self.load()
        if self.kernel is None:
            raise RuntimeError(f"{self.name}: {self.dispatcher.obstacle}")
        return self.kernel

    def _run_in_operator(self, case: Case, tensors: Sequence[Tensor], numbers: Sequence[int]) -> list[Tensor]:
        kernel = self._loaded_kernel()
        if obstacle := self.dispatcher.untraceable_obstacle(tensors[case.count :]):
            raise RuntimeError(
                f"{self.name}: {obstacle}. A compiled model cannot fall back: use restore(model)."
            )
        with (
            self.contract.autocast()
        ):  # Neither a compiled graph nor a backward pass runs under the caller's.
            return kernel.run(case, tensors, numbers)

    def _run_directly(self, case: Case, tensors: Sequence[Tensor], numbers: Sequence[int]) -> list[Tensor]:
        outputs = (self.kernel or self._loaded_kernel()).run(case, tensors, numbers)
        for output in outputs:
            if output.grad_fn is not None and all(output is not given for given in tensors):
                output.grad_fn.register_prehook(refuse_second_derivatives)
                if self.guards.lays_out_gradients:
                    output.grad_fn.register_prehook(self.guards.lay_out_gradients)
        return outputs

    def _run(self, choice: Choice, watched: bool) -> list[Tensor]:
        case, tensors, numbers, _ = choice
        if watched and self.inlining.suits(case, tensors):
            return self.inlining.call(case, tensors, numbers)
        # An operator costs tens of microseconds, which eager code is spared if it can be.
        if watched or self.guards.needs_operator(case, tensors):
            return self.operator.call(case, tensors, numbers)
        return self._run_directly(case, tensors, numbers)

    def result_of(self, choice: Choice, outputs: list[Tensor]) -> Any:
        """It also leaves the caller's objects as the kernel left its own."""
        case, _, numbers, slots = choice
        for tree, (owner, key) in zip(case.slot_trees, slots, strict=True):
            trees.put(owner, key, trees.join(tree, outputs, self._classes, numbers))
        return trees.join(case.output_tree, outputs, self._classes, numbers)

    def watch_weights(self, enabled: bool) -> None:
        self.guards.trusts_weights = not enabled
        self.refresh()

    def refresh(self) -> None:
        if self.kernel is not None:
            self.kernel.forget_derived_tensors()

    def _members(
        self, base: Any, original: Callable[..., Any], problem: Callable[..., Any] | None
    ) -> dict[str, Any]:
        """For a subclass that calls the kernel where it can, and else the module's or the problem's forward."""
        convention = Convention(original, self.contract, as_problem=problem is not None)

        def count_fallback(reason: str) -> None:
            if reason == HANDED_OVER:
                self._loaded_kernel().calls += 1
            else:
                self.fallbacks[reason] += 1

        # torch.compile then calls it as it traces. Its decorator for that would import all of Dynamo.
        vars(count_fallback)["_dynamo_marked_constant"] = True

        def choose(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any], watched: bool = False) -> Any:
            return module._kernel_misfit or self.dispatcher.choose(module, convention, args, kwargs, watched)

        def forward(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            watched = is_watched()
            result = NOT_TAKEN
            if not watched and self._shortcut and not module._kernel_misfit:
                arguments = convention.arguments(args, kwargs, False)
                result = NOT_TAKEN if isinstance(arguments, str) else self._shortcut(module, arguments)
                if result is not NOT_TAKEN and result is not TO_REFERENCE:
                    return result
            choice = HANDED_OVER if result is TO_REFERENCE else choose(module, args, kwargs, watched)
            if not (watched or isinstance(choice, str)) and self.guards.is_first_warm_up(
                choice[0], choice[1]
            ):
                choice = "the reference is being warmed up, since a CUDA graph would capture it"
            if isinstance(choice, str):
                count_fallback(choice)
                if problem is not None and convention.is_positional(args, kwargs):
                    return problem(module, *args)
                return original(module, *args, **kwargs)
            return self.result_of(choice, self._run(choice, watched))

        def load_from_state_dict(module: nn.Module, /, *args: Any, **kwargs: Any) -> None:
            self.refresh()  # PyTorch counts no change to a tensor that was made under inference_mode.
            base._load_from_state_dict(module, *args, **kwargs)

        vars(forward)["__wrapped__"] = original
        return {
            "forward": forward,
            "_load_from_state_dict": load_from_state_dict,
            "_kernel_choice": choose,
            "_kernel_misfit": None,
            "_kernel_package": self.name,
        }

    @functools.cached_property
    def model_class(self) -> type[nn.Module]:
        reference = self.sources.problem["Model"]
        original = reference.__bases__[0].forward if self.contract.captured else reference.forward

        def initialise(module: nn.Module, /, *args: Any, **kwargs: Any) -> None:
            reference.__init__(module, *args, **kwargs)
            vars(module)["_kernel_misfit"] = self.dispatcher.likeness.difference(module)

        self.load()
        members = {
            "__init__": initialise,
            "__module__": self.name,
            **self._members(reference, original, reference.forward),
        }
        return type("ModelNew", (reference,), members)

    def swapped_class(self, original: Any) -> type:
        """It keeps the name, by which some libraries know their layers."""
        if original not in self._swapped:
            self.load()

            def reduce(module: nn.Module, protocol: int) -> tuple[Any, ...]:
                return _blank_swapped, (self.name, original), module.__getstate__()

            members = {**self._members(original, original.forward, None), "__reduce_ex__": reduce}
            self._swapped[original] = type(
                original.__name__, (original,), {**members, "__module__": self.name}
            )
        return self._swapped[original]

    def _misfit(self, module: nn.Module) -> str | None:
        kind = self.dispatcher.likeness.kind
        if self.contract.captured and type(module).__name__ != kind:
            return f"it is a {type(module).__name__}, not a {kind}"
        home = self.contract.facts["home"]
        if home and not any(
            base.__module__ == home and base.__name__ == kind for base in type(module).__mro__
        ):
            return f"its class is not the {kind} of {home}"
        if getattr(module, "_kernel_package", self.name) != self.name:
            return f"it runs the kernel of {module._kernel_package}"
        if "forward" in vars(module):
            return "its forward has been replaced"
        difference, buffers = self.dispatcher.likeness.difference(module), self.dispatcher.buffers
        if difference or buffers is None:
            return difference
        return buffers.difference([tensor_at(module, name) for name in self.contract.state_names])

    def swap(self, model: nn.Module, *names: str) -> list[str]:
        if not isinstance(model, nn.Module):
            raise TypeError(f"swap takes a torch.nn.Module, not a {type(model).__name__}")
        if not all(isinstance(name, str) for name in names):
            raise TypeError('swap takes each name as a string of its own: swap(model, "a", "b")')
        self.load()
        model = model._modules.get("_orig_mod") or model  # Inside torch.compile's wrapper.
        modules = dict(model.named_modules(remove_duplicate=False))
        kind = self.dispatcher.likeness.kind
        chosen = [
            name for name, module in model.named_modules() if not names and type(module).__name__ == kind
        ]
        for pattern in names:
            depth = pattern.count(".")
            matches = [
                name for name in modules if name.count(".") == depth and fnmatch.fnmatchcase(name, pattern)
            ]
            if not matches:
                raise ValueError(f"the model has no submodule {pattern!r}")
            chosen += matches
        if not chosen:
            raise ValueError(f"the model has no {kind}: name the submodules that compute the same")
        misfits = {name: misfit for name in chosen if (misfit := self._misfit(modules[name]))}
        if misfits and (names or len(misfits) == len(chosen)):
            name, misfit = next(iter(misfits.items()))
            raise ValueError(f"{name or 'the model'} is not like the module that was verified: {misfit}")
        fitting = [name for name in chosen if name not in misfits]
        for name in fitting:
            self.guards.align_weights(
                name, [tensor_at(modules[name], one) for one in self.contract.state_names]
            )
            if not hasattr(modules[name], "_kernel_package"):
                modules[name].__class__ = self.swapped_class(type(modules[name]))
        return fitting

    def restore(self, model: nn.Module) -> list[str]:
        originals = {swapped: original for original, swapped in self._swapped.items()}
        found = {name: module for name, module in model.named_modules() if type(module) in originals}
        for module in found.values():
            module.__class__ = originals[type(module)]
        return [*found]

    def fallback_reason(self, module: Any, /, *args: Any, **kwargs: Any) -> str | None:
        if getattr(module, "_kernel_package", None) != self.name:
            return "the module has not been swapped"
        choice = module._kernel_choice(args, kwargs)
        return choice if isinstance(choice, str) and choice != HANDED_OVER else None


def _blank_swapped(package: str, original: type) -> object:
    """For pickle and deepcopy, which cannot find a swapped class by its name."""
    return object.__new__(__import__(package)._package.swapped_class(original))
