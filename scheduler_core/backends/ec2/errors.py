"""What can go wrong in a call, sorted by what we may conclude from it."""

from enum import Enum


class EC2Hold(Enum):
    """Why a job is held, as HTCondor's HoldReasonCode and HoldReasonSubCode."""

    BAD_JOB = 37, 0
    NO_CREDENTIALS = 37, 1
    BAD_CREDENTIALS = 37, 9
    NOT_ALLOWED = 39, 0
    NOT_ATTACHED = 40, 0
    NO_KEY_PAIR = 40, 11
    NOT_LAUNCHED = 40, 12
    ABNORMAL_END = 41, 13
    MAY_BE_LOST = 42, 15


class EC2Error(Exception):
    """A call failed. The text is a clause with no credential in it. `code` is the service's."""

    def __init__(self, text: str, code: str = "") -> None:
        super().__init__(text)
        self.code = code


class RetryLater(EC2Error):
    """Nothing was done, and it may work later."""


class OutcomeUnknown(EC2Error):
    """The call may or may not have been carried out."""


class EC2Refused(EC2Error):
    """Nothing was done, and somebody has to mend the cause."""

    def __init__(self, text: str, hold: EC2Hold = EC2Hold.BAD_JOB, code: str = "") -> None:
        super().__init__(text, code)
        self.hold = hold


_NO_CAPACITY = "has no capacity for it just now"
#: Why a call may work later, with the service's error codes that mean so.
_RETRY_CAUSES = {
    "is throttling requests": (
        "RequestLimitExceeded Throttling ThrottlingException EC2ThrottledException "
        "RequestThrottled 429 RequestResourceCountExceeded"
    ),
    "says that the account is at its limit": (
        "InstanceLimitExceeded VcpuLimitExceeded MaxSpotInstanceCountExceeded VolumeLimitExceeded"
    ),
    _NO_CAPACITY: "UnfulfillableCapacity",
    "asks more for a spot instance than ec2_spot_price": "SpotMaxPriceTooLow",
    "finds that this host's clock is wrong": "RequestExpired",
}
_RETRY_CAUSE_OF = {code: cause for cause, codes in _RETRY_CAUSES.items() for code in codes.split()}
_BAD_CREDENTIALS = frozenset({
    "AuthFailure", "InvalidClientTokenId", "InvalidAccessKeyId", "SignatureDoesNotMatch",
    "IncompleteSignature", "MissingAuthenticationToken", "ExpiredToken",
})  # fmt: skip
_REQUEST_TIMEOUT, _SERVER_ERROR = 408, 500
_LONGEST_QUOTE = 160


def classify_error(host: str, action: str, status: int, code: str, message: str) -> EC2Error:
    """Classify an error that the service itself gave."""
    code = quoted(code) or str(status)
    if cause := _NO_CAPACITY if code.startswith("Insufficient") else _RETRY_CAUSE_OF.get(code):
        return RetryLater(f"{host} {cause} ({code})", code)
    if status >= _SERVER_ERROR or status == _REQUEST_TIMEOUT:
        return OutcomeUnknown(f"{host} failed to answer {action} ({code})", code)
    if code in _BAD_CREDENTIALS:
        problem = f"{host} does not accept the credentials ({code})"
        return EC2Refused(problem, EC2Hold.BAD_CREDENTIALS, code)
    if code == "UnauthorizedOperation":
        problem = f"the credentials may not call {action} ({code})"
        return EC2Refused(problem, EC2Hold.BAD_CREDENTIALS, code)
    details = f": {quoted(message)}" if quoted(message) else ""
    hold = EC2Hold.NO_KEY_PAIR if action == "ImportKeyPair" else EC2Hold.NOT_LAUNCHED
    return EC2Refused(f"{host} refused {action} ({code}){details}", hold, code)


def quoted(text: str) -> str:
    """A service's words as part of one line. Markup is left out."""
    words = "".join(c if c.isprintable() else " " for c in text.partition("<")[0]).split()
    return " ".join(words)[:_LONGEST_QUOTE].rstrip(".")
