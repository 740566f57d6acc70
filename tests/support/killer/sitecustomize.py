"""Kills a whole build from within one of its jobs, just before that job makes a certain file.

Python runs this at start-up if its folder is on PYTHONPATH. The variable KILL holds, as JSON, the
rule (or `driver`), a pattern for the file's path, and the signal.
"""

import json
import os
import re
import sys
import traceback

RULE, PATTERN, SIGNAL = json.loads(os.environ["KILL"])
FUNCTION = "driver.install.install" if RULE == "driver" else f"stages.{RULE}.run"


def kill_at(event, arguments):
    if event == "os.rename" and os.path.lexists(arguments[0]):
        path = arguments[1]
    elif event == "open" and arguments[2] & os.O_CREAT:
        path = arguments[0]
    else:
        return
    if re.search(PATTERN, os.path.abspath(str(path))):
        stack = traceback.walk_stack(sys._getframe())
        calls = [f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}" for frame, _ in stack]
        if f"shardwright.workflow.{FUNCTION}" in calls:
            print("killed in", *calls, file=sys.stderr, flush=True)
            os.killpg(os.getsid(0), SIGNAL)  # the test gave the build a session of its own


sys.addaudithook(kill_at)
