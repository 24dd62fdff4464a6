"""The entry point of `agentkit`."""

import gc
import sys

from agentkit import api


def main() -> None:
    args = sys.argv[1:]
    gc.set_threshold(200_000)  # start-up makes many objects, and little garbage
    if args[:1] == ["run"] and not {"--dry-run", "--help", "-h"}.intersection(args):
        api.expect_run()
    from agentkit.cli.app import run_command  # only now, so that the supervisor loads meanwhile

    code = run_command(args)
    gc.freeze()  # otherwise Python searches every module for garbage at exit
    sys.exit(code)
