"""Kills a whole build from within one of its jobs, just before that job makes a certain file.

Python runs this at start-up if its folder is on PYTHONPATH. The variable KILL holds, as JSON, the
rule (or `driver`) and a pattern for the file's path.
"""

import json
import os
import re
import signal
import sys
import traceback

RULE, PATTERN = json.loads(os.environ["KILL"])


def kill_at(event, arguments):
    if event == "os.rename" and os.path.lexists(arguments[0]):
        path = arguments[1]
    elif event == "open" and arguments[2] & os.O_CREAT:
        path = arguments[0]
    else:
        return
    if re.search(PATTERN, os.path.abspath(str(path))):
        stack = traceback.walk_stack(sys._getframe())
        calls = [f"{frame.f_globals['__name__']}.{frame.f_code.co_name}" for frame, _ in stack]
        print("killed in", *calls, file=sys.stderr, flush=True)
        os.killpg(os.getsid(0), signal.SIGKILL)  # the test gave the build a session of its own


PROGRAM = "/snakemake" if RULE == "driver" else f"/scripts/{RULE}.py"
if any(argument.endswith(PROGRAM) for argument in sys.orig_argv):
    sys.addaudithook(kill_at)
