"""The program that the system's ssh runs with each question, to pass it to `openssh_client`."""

import os
import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        kind = os.environ.get("SSH_ASKPASS_PROMPT", "")
        connection.sendall(os.fsencode(f"{kind}\n{' '.join(sys.argv[2:])}"))
        connection.shutdown(socket.SHUT_WR)
        answer = connection.makefile("rb").read()
    sys.stdout.buffer.write(answer)
    sys.exit(0 if answer else 1)
