import socket
import sys

from toolcar.warden.supervisor import Supervisor

if __name__ == "__main__":
    control, max_worker_bytes = map(int, sys.argv[1:])
    del sys.argv[1:]
    Supervisor(socket.socket(fileno=control), max_worker_bytes).run()
