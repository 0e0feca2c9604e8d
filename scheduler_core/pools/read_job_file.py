"""Reading part of a file that a job names, here or over SSH, without trusting that name.

A job's ad can name any path. So root reads with the rights of the job's owner, and anybody else
is shown only a file that belongs to that owner. Nothing but a regular file is opened.
"""

import errno
import os
import re

from scheduler_core.classad.values import to_bytes
from scheduler_core.model import Job
from scheduler_core.pools.pool import FilePart, NotWritten, Refused, Stream, Unreachable
from scheduler_core.transport.runner import Runner, ToolError

_ATTRIBUTES = {
    Stream.OUTPUT: ("Out",),
    Stream.ERROR: ("Err",),
    Stream.LOG: ("UserLog", "DAGManNodesLog"),
}
_TIMEOUT = 10
_SCRIPT = r"""
account=$1 file=$2 start=$3 limit=$4
fail() { echo "$1" >&2; exit 1; }
case $account in
    +*) uid=${account#+};;
    *) uid=$(id -u -- "$account") || fail "its owner, $account, has no account on this machine";;
esac
me=$(id -u)
if [ "$me" = 0 ] && [ "$uid" != 0 ]; then
    command -v setpriv >/dev/null || fail "root needs setpriv (util-linux) to read it as its owner"
    gid=$(id -g -- "$account") || fail "its owner has no account on this machine"
    exec setpriv --reuid="$uid" --regid="$gid" --init-groups /bin/sh -c "$0" "$0" "$@"
fi
check() {
    case $3 in regular) ;; *) shift 2; fail "it is a $*, not a regular file";; esac
    [ "$uid" = "$me" ] || [ "$uid" = "$1" ] || fail "it does not belong to the job's owner"
    size=$2
}
status=$(stat -L -c '%u %s %F' -- "$file") || exit
check $status
exec <"$file"
# Again on what was opened, as the name may have been pointed elsewhere since.
check $(stat -c '%u %s %F' -)
[ "$start" -ge 0 ] || start=$((size + start > 0 ? size + start : 0))
echo "$start $size"
tail -c "+$((start + 1))" | head -c "$limit"
"""
# The owner can look into a process that runs as them, so it gets none of our environment.
_BARE = ("env", "-i", "LC_ALL=C", "PATH=/usr/bin:/bin:/usr/sbin:/sbin")


def path_of(job: Job, stream: Stream) -> str:
    """The file's absolute path. Raises Refused if the job keeps no such file."""
    for name in _ATTRIBUTES[stream]:
        # HTCondor fills in a name's $$() at the match, and keeps the result beside it.
        path = job.ad.string(f"MATCH_EXP_{name}") or job.ad.string(name)
        if path not in ("", os.devnull):
            return os.path.join("/", job.ad.string("Iwd"), path)
    raise Refused(f"job {job.id} keeps no {stream}: its submit file needs `{stream} = FILE`")


def read_job_file(
    runner: Runner, job: Job, stream: Stream, start: int, limit: int, *, by_uid: bool = False
) -> FilePart:
    """Read on `runner`'s machine. `by_uid` trusts OwnerUid, which in HTCondor anybody can set."""
    path = path_of(job, stream)
    owner = job.ad.integer("OwnerUid") if by_uid and "OwnerUid" in job.ad else job.owner
    try:
        return _read_as(runner, owner, path, start, limit)
    except FileNotFoundError:
        state = "does not exist" if job.status.is_finished else "has not been made yet"
        raise NotWritten(f"{path} {state}") from None
    except OSError as error:
        raise Refused(f"{path} is not shown: {error}") from None
    except ToolError as error:
        raise Unreachable(f"{path} cannot be read: {error}") from None


def _read_as(runner: Runner, owner: str | int, path: str, start: int, limit: int) -> FilePart:
    """Read part of a file as `owner`, a name or a uid. A negative `start` counts from the end.

    Raises OSError, whose text says why the file is not shown, and ToolError.
    """
    # `id` would take such a name for a uid, and an empty one for ours.
    if isinstance(owner, str) and re.fullmatch(r"\s*\+?\d*", owner):
        raise OSError(f"its owner, {owner!r}, has no account on this machine")
    account = f"+{owner}" if isinstance(owner, int) else owner
    words = ("/bin/sh", "-c", _SCRIPT, _SCRIPT, account, path, str(start), str(limit))
    done = runner.run([*_BARE, *words], seconds=_TIMEOUT)
    head, _, rest = done.out.partition("\n")
    match head.split():
        case [begin, size] if not done.status and (begin + size).isdecimal():
            return FilePart(place=path, data=to_bytes(rest), start=int(begin), size=int(size))
    cause = done.err.strip().rpartition("\n")[2].rpartition(": ")[2]
    kind = FileNotFoundError if cause == os.strerror(errno.ENOENT) else OSError
    raise kind(cause[:1].lower() + cause[1:])
