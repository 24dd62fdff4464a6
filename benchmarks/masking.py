"""The masker's speed on source and on logs, and how its time grows on hostile input."""

import json
import sysconfig
import time
from pathlib import Path

from agentkit.core.secrets.masker import Masker
from benchmarks.harness import Figure

_SIZE = 2_000_000
_HOSTILE_SIZE, _GROWTH = 50_000, 8
_RANDOM = "Xq7zK2mV9bR4wT6y"
_HOSTILE = (
    *("eyJ", "sk-", "A", "\\", "\\u001b", "\x1b[", "\x1b]", "\x1b[0m\\n", "\0", '"', "://a:"),
    *("password=", 'token="', "secret: a", "Bearer ", "-----BEGIN PRIVATE KEY-----"),
    "ghp_" + "aB3x" * 9 + " ",
    *("key a1b2 ", "key" + "a1B", f"pwd({_RANDOM},", f"token is {_RANDOM}\n"),
)


def samples() -> dict[str, str]:
    library = Path(sysconfig.get_path("stdlib"))
    source = "".join(path.read_text(errors="replace") for path in sorted(library.glob("*.py")))
    lines = source[:_SIZE].splitlines(keepends=True)
    results = ("".join(lines[first : first + 40]) for first in range(0, len(lines), 40))
    events = ({"type": "tool_result", "content": text} for text in results)
    tests = (
        f"tests/test_{n % 97}.py::test_{n} \x1b[32mPASSED\x1b[0m\x1b[32m [{n % 100:3}%]\x1b[0m\n"
        for n in range(_SIZE // 64)
    )
    return {
        "Python source": "".join(lines),
        "an agent's JSON events": "".join(json.dumps(event) + "\n" for event in events),
        "a test log with four colour codes a line": "".join(tests),
    }


def seconds(masker: Masker, text: str) -> float:
    """Return the best of three processor times, for text that arrives as a worker's output does."""
    times = []
    for _ in range(3):
        stream, started = masker.stream(), time.process_time()
        for first in range(0, len(text), 1 << 16):
            stream.feed(text[first : first + (1 << 16)])
        stream.flush()
        times.append(time.process_time() - started)
    return min(times)


def growth(masker: Masker, unit: str) -> float:
    """Return the time per byte of a long text, divided by that of a short one."""

    def whole(size: int) -> float:
        text, started = unit * (size // len(unit)), time.process_time()
        masker.mask(text)
        return (time.process_time() - started) / size

    short, long = (
        min(whole(n) for _ in range(3)) for n in (_HOSTILE_SIZE, _GROWTH * _HOSTILE_SIZE)
    )
    return long / short


def main() -> list[Figure]:
    masker, figures = Masker(["a-known-value-7f3k"]), []
    for name, text in samples().items():
        speed = len(text.encode()) / 1e6 / seconds(masker, text)
        print(f"  {name}: {speed:.0f} MB/s")
        figures.append(Figure(f"masking {name}", f"{speed:.0f} MB/s"))
    worst, unit = max((growth(masker, unit), unit) for unit in _HOSTILE)
    print(f"  the worst growth is for {unit!r}: {worst:.2f}")
    work = f"masking {len(_HOSTILE)} hostile inputs, each made {_GROWTH} times as long"
    return [*figures, Figure(work, f"each byte takes at most {worst:.1f} times as long")]
