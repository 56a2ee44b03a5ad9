"""Work that a thread repeats while a block runs."""

import contextlib
import threading


@contextlib.contextmanager
def repeating(act, seconds):
    """Calls `act` after each pause of that many seconds. The end of the block waits for a call that is under way."""
    done = threading.Event()

    def repeat():
        while not done.wait(seconds):
            act()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
