"""Work for a child process, which must be able to import it."""

import os
import signal
import threading


def about_itself(_progress):
    return os.getpid(), os.nice(0), os.getpgrp(), [os.isatty(each) for each in range(3)]


def for_ever(progress):
    progress(os.getpid(), 0)
    threading.Event().wait()


def failing(_progress):
    raise ValueError("no good")


def killed(_progress):
    os.kill(os.getpid(), signal.SIGKILL)
