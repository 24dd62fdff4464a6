"""The script that starts the fork server: `python -I -S watcher.py`, with a socket on stdin.

Python compiles a script at every start and caches only modules, so the code is in `fork_server`.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from agentkit.procs.fork_server import main

    main()
