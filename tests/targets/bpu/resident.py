"""The real hb_mapper, kept loaded: it takes ten times longer to start than to build a small graph.

Run as a script by hb_mapper's own Python, this file serves one command per line, each in a forked process.
"""

import contextlib
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from unittest import mock


@contextlib.contextmanager
def resident_hb_mapper():
    """Send the commands of `targets.bpu.toolchain` to one long-lived process."""
    from targets.base.errors import ToolchainError
    from targets.base.tool import telling_lines
    from targets.bpu import toolchain

    command = [toolchain.interpreter(), "-I", __file__]
    environment = os.environ | toolchain.environment() | {"OMP_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
    with (
        tempfile.TemporaryDirectory() as name,
        subprocess.Popen(
            command, cwd=name, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as server,
    ):
        log_file = Path(name, "log")

        def run_tool(label, arguments, folder, environment):
            script = arguments[1:] if arguments[0] == toolchain.interpreter() else arguments
            print(json.dumps([str(each) for each in (folder, log_file, *script)]), file=server.stdin, flush=True)
            status = int(server.stdout.readline())
            log = re.sub(r"\x1b\[[0-9;]*m", "", log_file.read_text(errors="replace"))
            if status:
                raise ToolchainError(f"{label} failed.{telling_lines(log)}")
            return log

        with mock.patch.object(toolchain, "run_tool", run_tool):
            yield


def exit_code_of(script):
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        return int(bool(stop.code))
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0


def serve():
    import hmct.api  # noqa: F401
    import horizon_tc_ui.hb_mapper_makertbin  # noqa: F401

    for line in sys.stdin:
        folder, log_file, *arguments = json.loads(line)
        if child := os.fork():
            print(os.waitpid(child, 0)[1], flush=True)
            continue
        os.chdir(folder)
        with Path(log_file).open("w") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        sys.argv = arguments
        os._exit(exit_code_of(arguments[0]))  # a normal exit would delete hb_mapper's shared temporary folder


if __name__ == "__main__":
    serve()
