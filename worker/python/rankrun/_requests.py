"""What any of a rank's processes can ask of its supervisor, as in worker/protocol/requests.h."""

import os

from rankrun._errors import Error, Reason


def checkpoint() -> None:
    """Commits the folder $RANKRUN_CHECKPOINT. All ranks call it, once they have closed their files.

    It returns when the files are copied, and they are uploaded in the background.
    """
    _ask("checkpoint")


def stopping() -> bool:
    """Whether the job has been told to stop. It turns true at the same call on all ranks.

    A rank that has called it is not killed by the SIGTERM.
    """
    return _ask("stopping")


def _ask(request: str) -> bool:
    import socket

    if "RANKRUN_RANK_FOLDER" not in os.environ:
        raise Error(
            Reason.FUNCTION_ERROR, f"this process is no rank: {request} works only in a job"
        )
    folder = os.open(os.environ["RANKRUN_RANK_FOLDER"], os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as link, link.makefile() as answers:
            link.settimeout(None)
            link.connect(f"/proc/self/fd/{folder}/socket")
            link.sendall(f"{request}\n".encode())
            answer = answers.readline().removesuffix("\n")
    finally:
        os.close(folder)
    if answer not in ("0", "1"):
        raise Error(Reason.FUNCTION_ERROR, answer[1:] or "the rank's supervisor is gone")
    return answer == "1"
