"""The share of credentials in everyday syntax that agentkit, gitleaks and detect-secrets find.

Usage: python -m benchmarks.secret_forms [--tuning] [--list] [--seed N]

agentkit finds a credential if its gate blocks the file and masking leaves no 6 characters of the
value in a row. The peers are judged more generously: any finding in the file counts. They run
offline with their default rules, if they are on PATH or in a `bin` folder under .tools/.
"""

import argparse
import json
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from agentkit.core.secrets.masker import Masker
from benchmarks.false_alarms import blocks
from benchmarks.harness import Figure, run
from benchmarks.secret_samples import KINDS, Sample, load

_PIECE = 6


def _is_caught(sample: Sample, masker: Masker) -> bool:
    """Say whether the gate blocks the sample, and its credential, if any, is masked."""
    if not blocks(sample.file, sample.text.encode(), masker):
        return False
    masked = masker.mask(sample.text)
    starts = range(len(sample.value) - _PIECE + 1)
    return not any(sample.value[start : start + _PIECE] in masked for start in starts)


def _gitleaks(program: str, folder: Path) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="agentkit-bench.") as base:
        report = Path(base, "report.json")
        run(folder, program, "dir", ".", "--exit-code", "0", "--report-path", str(report))
        return [finding["File"] for finding in json.loads(report.read_bytes())]


def _detect_secrets(program: str, folder: Path) -> list[str]:
    return list(json.loads(run(folder, program, "scan", "--all-files", "--no-verify"))["results"])


_PEERS = {"gitleaks": _gitleaks, "detect-secrets": _detect_secrets}


def _find_program(name: str) -> str | None:
    tools = sorted(Path(__file__).parent.parent.glob(".tools/*/bin"))
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, tools)]))


def _run_peers(samples: Sequence[Sample]) -> dict[str, set[Sample]]:
    """Return the samples in which each installed peer finds anything."""
    caught = {}
    with tempfile.TemporaryDirectory(prefix="agentkit-bench.") as base:
        by_path = {Path(str(number), sample.file): sample for number, sample in enumerate(samples)}
        for path, sample in by_path.items():
            (base / path).parent.mkdir(parents=True)
            (base / path).write_text(sample.text, encoding="utf-8")
        for name, scan in _PEERS.items():
            program = _find_program(name)
            if program is None:
                print(f"  {name}: not measured, because it is not installed")
                continue
            print(f"  {name}: {run(Path(base), program, '--version').strip()}", flush=True)
            caught[name] = {by_path[Path(path)] for path in scan(program, Path(base))}
    return caught


def _share(samples: Sequence[Sample], caught: set[Sample]) -> float:
    return sum(sample in caught for sample in samples) / len(samples)


def _print_table(rows: dict[str, list[Sample]], caught: dict[str, set[Sample]]) -> None:
    print(f"  {'':20}{'samples':>8}" + "".join(f"{tool:>16}" for tool in caught))
    for title, samples in rows.items():
        shares = "".join(f"{_share(samples, found):16.1%}" for found in caught.values())
        print(f"  {title:20}{len(samples):8}{shares}")


def _print_mistakes(title: str, mistakes: Sequence[Sample]) -> None:
    """Print one example for each form."""
    by_form = defaultdict(list)
    for sample in mistakes:
        by_form[sample.template].append(sample)
    for samples in by_form.values():
        kinds = " ".join(sorted({sample.kind for sample in samples}))
        print(f"  {title} {len(samples)}x {samples[0].file} {kinds}: {samples[0].text!r}")


def main() -> list[Figure]:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tuning", action="store_true", help="use the tuning set")
    parser.add_argument("--list", action="store_true", help="show agentkit's mistakes")
    parser.add_argument("--seed", type=int, default=0, help="generate other values")
    options = parser.parse_args()
    name = "tuning" if options.tuning else "held_out"
    credentials, look_alikes = load(name, options.seed)
    samples = credentials + look_alikes
    forms = len({sample.template for sample in credentials})
    print(f"  {name}: {forms} forms; for a peer, any finding in the file counts")

    masker = Masker()
    ours = {sample for sample in samples if _is_caught(sample, masker)}
    peers = _run_peers(samples)
    rows = {"credentials found": credentials}
    for kind in KINDS:
        rows[f"  {kind}"] = [sample for sample in credentials if sample.kind == kind]
    rows["look-alikes blocked"] = look_alikes
    _print_table(rows, {"agentkit": ours, **peers})
    if options.list:
        _print_mistakes("missed", [sample for sample in credentials if sample not in ours])
        _print_mistakes("blocked", [sample for sample in look_alikes if sample in ours])

    share = _share(credentials, ours)
    work = f"credentials found in {forms} {name.replace('_', '-')} forms"
    figures = [Figure(work, f"{share:.1%}")]
    for peer, caught in peers.items():
        theirs = _share(credentials, caught)
        measured = f"{share:.1%} against {theirs:.1%}"
        figures.append(Figure(f"the same, beside {peer}", measured))
    return figures


if __name__ == "__main__":
    main()
