"""uavloc, but the first process to get halfway through a flight sends itself a signal.

Run it as the command, or give it to a dask worker as a preload. STOP_SIGNAL names the signal; with
"none" the process hangs there. STOP_NOTE names a file that receives the process's id. Once that
exists, nothing is stopped.
"""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from uavloc.cli.app import main
from uavloc.jobs import locate
from uavloc.track.flight import locate_flight


def stop_halfway(stage, done, total):
    if done >= total / 2:
        with suppress(FileExistsError):
            with Path(os.environ["STOP_NOTE"]).open("x") as note:
                note.write(str(os.getpid()))
            if os.environ["STOP_SIGNAL"] == "none":
                time.sleep(600)
            signal.raise_signal(signal.Signals[os.environ["STOP_SIGNAL"]])


def stoppable(*arguments, **options):
    return locate_flight(*arguments, **options | {"progress": stop_halfway})


locate.locate_flight = stoppable
if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
    main()
