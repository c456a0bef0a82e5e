import re
import shlex


def entries(text, heading):
    """The entries under a heading of a help text, each on one line, with two spaces before its description."""
    section = re.search(rf"^{heading}:\n(.*?)(\n\n|\Z)", text, re.M | re.S | re.I)
    return re.sub(r"\n {8,}", "  ", section[1]).strip("\n").splitlines() if section else []


def test_every_command_explains_itself_and_its_example_uses_real_options(cli):
    commands = dict(entry.split(None, 1) for entry in entries(cli("--help").out, "Subcommands"))
    assert {"eval", "run", "doctor"} <= set(commands)
    assert cli("help", "eval").out == cli("eval", "--help").out
    for name, summary in commands.items():
        done = cli(name, "--help")
        assert (done.status, done.out.splitlines()[0]) == (0, summary)
        options = entries(done.out, "Options")
        for entry in entries(done.out, "Positionals") + options:
            # A description that nearly touches its option is set off by one space.
            assert re.search(r"\S +[A-Za-z-]\S* +[a-z]|\S  +\S", entry), f"{name}: {entry} is not described"

        assert all(line.startswith("  ") for line in entries(done.out, "Example")), name
        example = shlex.split("\n".join(entries(done.out, "Example")).replace("\\", ""), comments=True)
        start = next(i for i in range(len(example)) if example[i : i + 2] == ["winnow", name])
        used = {word.split("=")[0] for word in example[start:] if word.startswith("--")}
        known = {flag for entry in options for flag in re.findall(r"--[\w-]+", entry.split()[0])}
        assert used <= known, name
