"""Files that come from URLs or go to them: by ourselves, or else through a plug-in."""

import base64
import encodings.idna  # noqa: F401  (a socket imports it at its first use)
import os
import shutil
import signal
import ssl
import time
from contextlib import ExitStack
from http.client import HTTPException, IncompleteRead
from typing import NoReturn
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from scheduler_core.backends.local.launch import Launch, StepFailed, Transfer
from scheduler_core.backends.local.run_record import RunFailure
from scheduler_core.backends.local.transfer import plugins
from scheduler_core.backends.local.transfer.copying import copy_tree, replace_whole
from scheduler_core.backends.local.transfer.plugins import UrlFailed
from scheduler_core.model.units import duration
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.support.urls import BUILT_IN_METHODS, Url, transfer_method, without_tokens

#: The seconds before each further try.
_PAUSES = (1, 3)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_SHORTEST_TOKEN = 6
_LONGEST_ERROR = 500


class _OutOfTime(BaseException):
    """Not an Exception, so that nothing takes it for a reason to try again."""


def load_code(transfer: Transfer) -> None:
    if transfer["plugins"] or transfer["own_plugins"]:
        plugins.load_code()


def transfer_urls(
    launch: Launch, transfer: Transfer, pairs: list[tuple[str, str]], *, is_upload: bool
) -> None:
    """Move each pair of a URL and a path. This takes over the process's environment and alarm."""
    own = transfer["own_plugins"].items()
    programs = transfer["plugins"] | {
        method: os.path.join(launch["scratch"], os.path.basename(path)) for method, path in own
    }
    batches: dict[str, list[tuple[str, str]]] = {}
    for pair in pairs:
        batches.setdefault(programs.get(transfer_method(pair[0]), ""), []).append(pair)
    # The job's own proxy and certificate authorities apply.
    os.environ.clear()
    os.environ.update(launch["environment"])
    signal.signal(signal.SIGALRM, _time_is_up)
    signal.setitimer(signal.ITIMER_REAL, transfer["time_limit"])
    try:
        for program, batch in batches.items():
            url = batch[0][0]
            if program:
                plugins.run_plugin(program, batch, launch, is_upload=is_upload)
                continue
            for url, path in batch:
                _transfer(url, path, transfer["stall_timeout"], is_upload=is_upload)
    except _OutOfTime:
        limit = duration(transfer["time_limit"])
        _hold(UrlFailed(url, f"it timed out after {limit}"), pairs, is_upload=is_upload)
    except UrlFailed as failure:
        _hold(failure, pairs, is_upload=is_upload)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _time_is_up(*_: object) -> NoReturn:
    raise _OutOfTime


def _hold(failure: UrlFailed, pairs: list[tuple[str, str]], *, is_upload: bool) -> NoReturn:
    error, url = failure.error, Url.of(failure.url).bare
    # A server or a plug-in may repeat a token without its URL.
    for token in sorted({token for url, _ in pairs for token in _tokens(url)}, key=len)[::-1]:
        error = error.replace(token, "")
    error = without_tokens(" ".join(error.split()))[:_LONGEST_ERROR]
    code, side = (HoldCode.OUTPUT_TRANSFER, "out") if is_upload else (HoldCode.INPUT_TRANSFER, "in")
    reason = f"Transfer {side}put files failure. Error: {error} ( URL file = {url} )"
    # HTCondor's subcode is the plug-in's wait status.
    raise StepFailed(RunFailure(code, failure.status << 8, reason)) from None


def _tokens(url: str) -> list[str]:
    _, login, query = Url.of(url)
    values = (pair.partition("=")[2] for pair in query.split("&"))
    parts = (login, *login.split(":"), query, *values)
    return [
        each for part in parts for each in (part, unquote(part)) if len(each) >= _SHORTEST_TOKEN
    ]


def _transfer(url: str, path: str, timeout: float, *, is_upload: bool) -> None:
    method = transfer_method(url)
    if method not in BUILT_IN_METHODS:
        raise UrlFailed(url, f"plugin for type {method} not found")
    for pause in (*_PAUSES, None):
        try:
            if method == "file":
                _copy(unquote(urlsplit(url).path), path, is_upload=is_upload)
            else:
                _request(url, path, timeout, is_upload=is_upload)
            return
        except (OSError, HTTPException, ValueError) as error:
            is_wrapped = isinstance(error, URLError) and not isinstance(error, HTTPError)
            cause = getattr(error, "reason", error) if is_wrapped else error
            if pause is None or method == "file" or not _may_pass(cause):
                raise UrlFailed(url, _in_words(cause)) from None
            time.sleep(pause)


def _may_pass(cause: object) -> bool:
    if isinstance(cause, HTTPError):
        return cause.code in _PASSING_STATUSES
    is_local = isinstance(cause, OSError) and cause.filename is not None
    return not (is_local or isinstance(cause, ssl.SSLCertVerificationError | ValueError | str))


def _in_words(cause: object) -> str:
    if isinstance(cause, HTTPError):
        return f"the server returned {cause.code} {cause.reason}"
    if isinstance(cause, IncompleteRead):
        return "unexpected EOF, as the server sent less than it announced"
    return str(getattr(cause, "strerror", None) or cause)


def _copy(remote: str, path: str, *, is_upload: bool) -> None:
    if is_upload:
        os.makedirs(os.path.dirname(remote), exist_ok=True)
        replace_whole(path, remote)
    else:
        copy_tree(remote, path, shutil.copy)


def _request(url: str, path: str, timeout: float, *, is_upload: bool) -> None:
    login = Url.of(url).login
    address = url.replace(f"{login}@", "", 1) if login else url
    request = Request(
        quote(address, safe="!#$%&'()+*,/:;=?@[]~"), method="PUT" if is_upload else None
    )
    if login:
        secret = base64.b64encode(unquote(login if ":" in login else f"{login}:").encode())
        # A redirect may lead to another host, which must not get the password.
        request.add_unredirected_header("Authorization", f"Basic {secret.decode()}")
    with ExitStack() as files:
        if is_upload:
            request.data = files.enter_context(open(path, "rb"))
            request.add_header("Content-Length", str(os.path.getsize(path)))
            request.add_header("Content-Type", "application/octet-stream")
        response = files.enter_context(urlopen(request, timeout=timeout))
        if not is_upload:
            shutil.copyfileobj(response, files.enter_context(open(path, "wb")))
            if getattr(response, "length", 0):
                raise IncompleteRead(b"")
