"""Run the named benchmarks, or the usual ones, and print their figures as a table."""

import pkgutil
import sys
import time
from importlib import import_module

import benchmarks
from benchmarks.harness import Figure

_USUAL = (
    "overhead",
    "large",
    "train",
    "schedule",
    "night",
    "many",
    "commands",
    "verify",
    "idle",
    "masking",
    "sandbox",
)


def _run(wanted: list[str]) -> int:
    names = (found.name for found in pkgutil.iter_modules(benchmarks.__path__))
    modules = {name: import_module(f"benchmarks.{name}") for name in names if name != "__main__"}
    known = {name: module for name, module in modules.items() if hasattr(module, "main")}
    if wanted == ["--all"]:
        wanted = list(dict.fromkeys((*_USUAL, *known)))
    if unknown := [name for name in wanted if name not in known]:
        print(f"error: no benchmark is named {unknown[0]}", file=sys.stderr)
        print(f"hint: give --all, or some of {', '.join(known)}", file=sys.stderr)
        return 2
    figures: list[tuple[str, Figure]] = []
    failed = False
    for name in wanted or _USUAL:
        about = (known[name].__doc__ or "").partition("\n")[0]
        print(f"{name}: {about}", flush=True)
        started = time.monotonic()
        try:
            figures += [(name, figure) for figure in known[name].main() or ()]
        except SystemExit as failure:  # continue with the other benchmarks
            print(f"error: {name} failed: {failure}", file=sys.stderr)
            failed = True
        print(f"  ({time.monotonic() - started:.0f} s)\n", flush=True)
    if figures:
        print("| name | work | measured |\n| --- | --- | --- |")
    for name, (work, measured) in figures:
        print(f"| `{name}` | {work} | {measured} |")
    return int(failed)


if __name__ == "__main__":
    arguments = sys.argv[1:]
    del sys.argv[1:]  # a benchmark that parses arguments must not see this program's
    sys.exit(_run(arguments))
