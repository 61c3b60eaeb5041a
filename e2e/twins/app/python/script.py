"""What the applications in Python share: settings, events and the loop that takes commands."""

import os
import queue
import sys
import threading
import time
import traceback

POLL_SECONDS = 0.2

topic = sys.argv[1]
settings = dict(pair.split("=", 1) for pair in sys.argv[2:])
assignor = settings.pop("app.assignor", None)
user, password = settings.pop("app.user", None), settings.pop("app.password", None)
pausing = settings.pop("app.paused", None) is not None
in_group = "group.id" in settings


def emit(*fields):
    sys.stdout.write(" ".join(map(str, fields)).replace("\n", " ") + "\n")
    sys.stdout.flush()


def record(partition, offset, value):
    emit("record", partition, offset, value[:32].decode())


def rebalanced(kind, partitions):
    emit(kind, *(p.partition for p in partitions))


def error(name, message, fatal):
    emit("fatal" if fatal else "error", name, message)
    if fatal:
        os._exit(1)  # the library's threads would hold up a clean exit


def survive(app, exception):
    """Reports an exception and, unless it is fatal, waits before the next attempt."""
    traceback.print_exc()
    error(*app.describe(exception))
    time.sleep(0.5)


def read_commands():
    commands = queue.SimpleQueue()

    def read():
        for line in sys.stdin:
            commands.put(line.split())
        commands.put(["stop"])

    threading.Thread(target=read, daemon=True).start()
    return commands


def step(app, command):
    global pausing
    match command:
        case []:
            app.poll()
        case ["seek", target]:
            app.seek(target)
        case ["pause", *numbers]:
            app.pause(named(app, numbers))
        case ["resume", *numbers]:
            pausing = False
            app.resume(named(app, numbers))


def named(app, numbers):
    return [p for p in app.assignment() if not numbers or str(p.partition) in numbers]


def run(application):
    """Runs an instance of a class, whose describe gives the arguments of error for an exception."""
    commands = read_commands()
    try:
        app = application()
    except Exception as e:
        traceback.print_exc()
        error(*application.describe(e)[:2], fatal=True)
    while (command := [] if commands.empty() else commands.get()) != ["stop"]:
        try:
            step(app, command)
        except Exception as e:
            survive(app, e)
        if command:
            emit("applied", *command)
    app.close()
