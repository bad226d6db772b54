"""Runs in a crew's environment: imports the framework once, then forks a real worker for each
connection. It spares each test the seconds that the import takes, and changes nothing else.
"""

import gc
import json
import os
import signal
import socket
import sys
import threading
from pathlib import Path

sys.path[0] = sys.argv[1]

from _crewgate.worker import frameworks
from _crewgate.worker.adapters import ADAPTERS
from _crewgate.worker.importing import import_if_available
from _crewgate.worker.main import main

# As in a real worker, `multiprocessing` must not run this file again in a spawned process.
del sys.modules["__main__"].__file__

gc.disable()
frameworks.warm_up(Path(sys.argv[1]), [adapter for adapter in ADAPTERS if adapter.version()])
import_if_available("langchain.agents", "langchain_openai", "autogen_ext.models.openai")
listener = socket.socket(socket.AF_UNIX)
listener.bind("socket")
listener.listen()
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
print("listening", flush=True)
while True:
    connection, _ = listener.accept()
    if not os.fork():
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        sys.argv[1:] = json.loads(connection.makefile("rb", buffering=0).readline())
        os.dup2(connection.fileno(), 0)
        os.dup2(connection.fileno(), 1)
        connection.close()
        main()
        os._exit(0)
    connection.close()
