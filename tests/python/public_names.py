"""Lists what users' scripts can rely on, by asking the installed winnow.

A list maps each owner, such as a command or a JSON object, to its names. For a new release, install it and run

    python tests/python/public_names.py tests/python/released/VERSION
"""

import importlib
import inspect
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import winnow
from releases import FIRST, restore_project

WINNOW = [sys.executable, "-m", "winnow"]
PROBLEM = "KernelBench/level1/1_Twice.py"
QUICK = "--device cpu --trials 1 --draws own"
SAMPLE = "level_1_problem_1_sample_{}_kernel.py"
SLOWER = """import time
class ModelNew(Model):
    def forward(self, x, gain):
        time.sleep(0.001)
        return super().forward(x, gain)
"""

# Each runs in the restored project, and is chosen to fill as many fields as the CPU can.
JSON_COMMANDS = {
    "eval": f"eval {PROBLEM} right.py {QUICK} --set rows=48 --vary-shapes --protocol kernelbench",
    "eval-shapes": f"eval captured/layer.py slower.py {QUICK}",
    "eval-wrong": f"eval {PROBLEM} wrong.py {QUICK}",
    "eval-usage": "eval missing.py right.py",
    "check": "check broken.py",
    "tune": f"tune {PROBLEM} right.py FACTOR=2,3 {QUICK}",
    "run": "run --resume 1",
    "sweep": "sweep sweep.toml",
    "profile": f"profile {PROBLEM} right.py --since right.py {QUICK}",
    "profile-disassemble": f"profile {PROBLEM} right.py --disassemble {QUICK}",
    "roofline": "roofline --device cpu",
    "audit": f"audit {PROBLEM} broken.py --set rows=48 {QUICK}",
    "problems": "problems",
    "problems-one": "problems softmax",
    "problems-suite": "problems --suite .",
    "rejudge": f"rejudge run --suite . {QUICK}",
    "export": f"export {PROBLEM} right.py --out package --name twice {QUICK}",
    "runs": "runs",
    "runs-export": "runs --id 1 --export jsonl",
    "report": "report",
    "serve": "serve --stop",
    "doctor": "doctor",
}
# The keys of these objects are data, which differs between compilers and processors.
TABLES = {"vector_bits", "load_bits", "store_bits", "mix", "matrix_gflops", "constants"}


def commands():
    """With their flags, and the choices of each flag."""

    def help_of(*words):
        return subprocess.check_output([*WINNOW, *words, "--help"], text=True)

    def flags_in(text):
        entries = re.findall(r"^  (-\S+)(?: \S*?:\{(\S+?)\})?", text, re.M)
        for spellings, choices in entries:
            flags = re.findall(r"-[\w-]+", spellings)
            yield from flags
            yield from (f"{flags[-1]}={choice}" for choice in choices.split(",") if choice)

    overview = help_of()
    names = re.findall(r"^  (\w+)", overview.partition("Subcommands:")[2].partition("Example:")[0], re.M)
    return {"winnow": {*names, *flags_in(overview)}} | {name: set(flags_in(help_of(name))) for name in names}


def fields(owner, document):
    found = defaultdict(set)

    def walk(path, value):
        if isinstance(value, list):
            for item in value:
                walk(f"{path}[]", item)
        elif isinstance(value, dict):
            found[path].update(value)
            for key in value.keys() - TABLES:
                walk(f"{path}.{key}", value[key])

    walk(owner, document)
    return found


def command_fields(case, folder, environment=None):
    restore_project(FIRST, folder)
    (folder / "broken.py").write_text("def (\n")
    (folder / "slower.py").write_text(SLOWER)
    (folder / "run").mkdir()
    shutil.copy(folder / "wrong.py", folder / "run" / SAMPLE.format(0))
    earlier = [{"sample_id": sample, "compiled": True, "correctness": True} for sample in (0, 1)]
    (folder / "run/eval_results.json").write_text(json.dumps({"1": earlier}))
    words = JSON_COMMANDS[case].split()
    words += [] if "--export" in words else ["--json"]
    done = subprocess.run([*WINNOW, *words], cwd=folder, env=environment, stdout=subprocess.PIPE)
    return fields(case, json.loads(done.stdout))


def tool_fields():
    project = FIRST / "project"
    tools = winnow.Toolbox(project / PROBLEM, device="cpu", trials=1, draws="own")
    given = {"kernel_code": (project / "right.py").read_text(), "constants": {"FACTOR": [2, 3]}}
    found = {}
    for schema in tools.schemas:
        arguments = {name: given[name] for name in given.keys() & schema["parameters"]["properties"].keys()}
        found |= fields(schema["name"], tools.call(schema["name"], arguments))
    return found


def tools():
    """With their arguments, as a model gets them and as a client of `winnow mcp` does."""

    def arguments(owner, schema):
        properties = schema.get("properties", {})
        optional = properties.keys() - schema.get("required", [])
        found = {owner: {*properties, *(f"{name}=optional" for name in optional)}}
        for name, part in properties.items():
            if "properties" in part.get("items", {}):
                found |= arguments(f"{owner}.{name}[]", part["items"])
        return found

    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*WINNOW, "mcp", "--device", "cpu"], **pipes) as server:
        for number, (method, params) in enumerate([("initialize", hello), ("tools/list", {})]):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            answer = json.loads(server.stdout.readline())["result"]
    schemas = {f"mcp.{tool['name']}": tool["inputSchema"] for tool in answer["tools"]}
    schemas |= {tool["name"]: tool["parameters"] for tool in winnow.Toolbox("softmax").schemas}
    return {owner: names for tool in schemas.items() for owner, names in arguments(*tool).items()}


def parameters(function):
    """Each by its name, and also by its place where a caller may give it so."""
    names = set()
    given = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for place, one in enumerate(given):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            names.add("*" if one.kind == one.VAR_POSITIONAL else "**")
            continue
        names.add(one.name)
        if one.kind != one.KEYWORD_ONLY:
            names.add(f"{one.name}@{place}")
        if one.default is not one.empty:
            names.add(f"{one.name}=optional")
    return names


def class_names(owner, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("winnow")]
    members = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    members = {name for name in members if name[0] != "_" or name in ("__init__", "__enter__", "__iter__")}
    if kind.__name__ in ("Evaluation", "ToolResult", "Hotspot", "Hotspots"):
        members.discard("__init__")  # Only winnow makes them.
    found = {
        owner: members
        | {f"is-{base.__name__}" for base in kind.__mro__[:-1] if base.__module__ == "builtins"}
    }
    for name in members:
        if inspect.isroutine(method := getattr(kind, name, None)):
            found[f"{owner}.{name}()"] = parameters(method)
    return found


def python_names():
    modules = {"winnow": set(winnow._HOMES)}
    for name in ("winnow.ops", "winnow.compat.kernelbench"):
        modules[name] = set(importlib.import_module(name).__all__)
    found = dict(modules)
    for module, names in modules.items():
        for name in names:
            value = getattr(sys.modules[module], name)
            if inspect.isclass(value):
                found |= class_names(f"{module}.{name}", value)
            elif callable(value):
                found[f"{module}.{name}()"] = parameters(value)
    return found


def write(path, names):
    path.write_text("".join(" ".join([f"{owner}:", *sorted(names[owner])]) + "\n" for owner in sorted(names)))


def read(path):
    return {owner[:-1]: set(names) for owner, *names in map(str.split, path.read_text().splitlines())}


def main(release):
    for lister in (commands, tools, tool_fields, python_names):
        write(release / f"{lister.__name__}.txt", lister())
    found = {}
    for case in JSON_COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            found |= command_fields(case, Path(folder))
    write(release / "command_fields.txt", found)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
