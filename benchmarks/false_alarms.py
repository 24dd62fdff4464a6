"""How often the secret gate blocks ordinary code, per million lines.

Usage: python -m benchmarks.false_alarms [--list] [FOLDER...]

Each file is scanned as if a commit added it. Published code should hold no live secret, so each
block is a false alarm or a test's fixture. The default folders are those that
benchmarks/install-packages fills or, without them, the standard library and the installed packages.
"""

import argparse
import sysconfig
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from agentkit.core.changes import Hunk
from agentkit.core.secrets.masker import Masker
from agentkit.core.secrets.scan import Leak, SecretScan

_SKIPPED = {"__pycache__", "site-packages"}


def files(root: Path) -> Iterator[tuple[Path, bytes]]:
    for path in sorted(root.rglob("*")):
        skipped = path.is_symlink() or _SKIPPED & set(path.relative_to(root).parts)
        if path.is_file() and not skipped:
            yield path, path.read_bytes()


def blocks(path: str, content: bytes, masker: Masker) -> list[Leak]:
    """Return the lines that the gate blocks in a new file."""
    scan = SecretScan(masker)
    scan.add(Hunk(path, 1, (), tuple(content.removesuffix(b"\n").split(b"\n"))))
    return scan.found()


def _report(root: Path, masker: Masker, *, listing: bool) -> None:
    rules: Counter[str] = Counter()
    count = size = lines = blocked_files = 0
    for path, content in files(root):
        count += 1
        size += len(content)
        lines += content.count(b"\n")
        leaks = blocks(path.relative_to(root).as_posix(), content, masker)
        rules.update(leak.rule for leak in leaks)
        blocked_files += bool(leaks)
        if listing:
            for leak in leaks:
                print(f"  {path}:{leak.line}: {leak.rule}")
    if not lines:
        raise SystemExit(f"{root} has no lines to scan")
    print(f"{root.name}: {count:,} files, {lines:,} lines, {size / 1e6:.0f} MB")
    rate = rules.total() / lines * 1e6
    print(
        f"  blocked: {rules.total()} lines in {blocked_files} files, {rate:.1f} per million lines"
    )
    if listing:
        print(f"  by rule: {dict(rules.most_common())}")


def _default_folders() -> list[Path]:
    packages = Path(__file__).parent.parent / ".tools" / "packages"
    installed = sorted(path for path in packages.glob("*") if path.is_dir())
    return installed or [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--list", action="store_true", help="show each block's file, line and rule")
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    masker = Masker()
    started = time.process_time()
    masker.mask("first use")
    print(f"first use: {(time.process_time() - started) * 1000:.0f} ms")
    for root in options.folders or _default_folders():
        _report(root, masker, listing=options.list)


if __name__ == "__main__":
    main()
