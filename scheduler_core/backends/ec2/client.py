"""An endpoint with the credentials for it, and the calls made there."""

import hashlib
import re
import threading
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import urlsplit

from scheduler_core.backends.ec2 import errors
from scheduler_core.backends.ec2.errors import EC2Hold, EC2Refused, OutcomeUnknown
from scheduler_core.backends.ec2.user_files import read_file
from scheduler_core.files.ec2_endpoint import endpoint_in
from scheduler_core.policy.ec2_access import key_files
from scheduler_core.scheduler.commands import Run

Reply: TypeAlias = dict[str, Any]

_REGION_IN_HOST = re.compile(r"(?:^|\.)ec2(?:-fips)?\.([a-z]+(?:-[a-z]+)+-[0-9]+)\.")
_USUAL_REGION = "us-east-1"
_KEY = re.compile(r"[!-~]{1,256}")
_PAGE = 1000
_NO_KEYS = "the job names no key files, and the daemon has no AWS credentials of its own"
#: A boto3 session must not be used by two threads at once. Its clients may.
_session_lock = threading.Lock()


class EC2Account(NamedTuple):
    endpoint: str
    region: str
    #: Who reads the key files. With none, the credentials are the daemon's own.
    uid: int = 0
    key_id_file: str = ""
    secret_file: str = ""

    @classmethod
    def of(cls, run: Run) -> "EC2Account":
        """The account that a run's ad names. Raises EC2Refused."""
        try:
            endpoint = endpoint_in(run.ad.string("GridResource"))
        except ValueError as error:
            raise EC2Refused(f"in grid_resource, {error}") from None
        in_host = _REGION_IN_HOST.search(urlsplit(endpoint).netloc)
        region = run.ad.string("EC2Region") or (in_host[1] if in_host else _USUAL_REGION)
        if not re.fullmatch(r"[A-Za-z0-9]+(-[A-Za-z0-9]+)*", region[:64]):
            raise EC2Refused("ec2_region is not a region's name, such as eu-west-1")
        files = key_files(run.ad)
        return cls(endpoint, region, run.uid, *files) if files else cls(endpoint, region)

    @property
    def host(self) -> str:
        return urlsplit(self.endpoint).netloc


class EC2Client:
    """Calls to one account. They block, raise EC2Error, and are never repeated behind our back."""

    def __init__(self, account: EC2Account) -> None:
        self.account = account
        self._keys: tuple[str, ...] = ()
        self._client: Any = None
        self._raw: Mapping[str, str] = {}

    @property
    def identity(self) -> str:
        """A digest that changes with the access key, and reveals nothing of it."""
        return hashlib.sha256("".join(self._keys[:1]).encode()).hexdigest()[:16]

    @property
    def is_open(self) -> bool:
        return self._client is not None

    def open(self) -> None:
        """Load the keys that the files hold now. If that fails, the last ones stay."""
        keys = self._read_keys()
        if not self.is_open or keys != self._keys:
            self._client, self._keys = _new_client(self.account, keys), keys
            self._client.meta.events.register("before-call.ec2.RunInstances", self._add_raw)

    def call(self, action: str, raw: Mapping[str, str] | None = None, /, **request: Any) -> Reply:
        """Make one call. `raw` has query parameters, as the service's own reference names them."""
        from botocore import exceptions, xform_name

        host, self._raw = self.account.host, raw or {}
        try:
            return dict(getattr(self._client, xform_name(action))(**request))
        except exceptions.ClientError as error:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
            details = error.response.get("Error", {})
            code, message = (self._redacted(details.get(part)) for part in ("Code", "Message"))
            raise errors.classify_error(host, action, status, code, message) from None
        except (exceptions.EndpointConnectionError, exceptions.ConnectTimeoutError):
            raise errors.RetryLater(f"{host} cannot be reached") from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            raise EC2Refused(_NO_KEYS, EC2Hold.NO_CREDENTIALS) from None
        except exceptions.ParamValidationError:
            raise EC2Refused(f"the job's ec2_* values do not fit {action}") from None
        except exceptions.SSLError:
            problem = f"no TLS connection to {host} holds; check its certificate"
            raise OutcomeUnknown(problem) from None
        except Exception:
            # A timeout, a broken connection or a reply that is no XML. Its text may hold anything.
            raise self.unusable_reply(action) from None

    def unusable_reply(self, action: str) -> OutcomeUnknown:
        return OutcomeUnknown(f"{self.account.host} gave no usable reply to {action}")

    def instances(self, name: str, values: list[str]) -> Iterator[Reply]:
        """The instances that pass a filter. Unlike an id, a filter cannot fail the whole call."""
        request: Reply = {"Filters": [{"Name": name, "Values": values}], "MaxResults": _PAGE}
        while True:
            page = self.call("DescribeInstances", **request)
            if "Reservations" not in page:
                raise self.unusable_reply("DescribeInstances")
            for reservation in page["Reservations"]:
                yield from reservation.get("Instances", ())
            if not page.get("NextToken"):
                return
            request["NextToken"] = page["NextToken"]

    def _add_raw(self, params: Reply, **_: object) -> None:
        params["body"].update(self._raw)

    def _read_keys(self) -> tuple[str, ...]:
        _, _, uid, key_id, secret = self.account
        files = {"ec2_access_key_id": key_id, "ec2_secret_access_key": secret}
        return tuple(_read_key(uid, *each) for each in files.items()) if key_id or secret else ()

    def _redacted(self, details: object) -> str:
        text = str(details or "")
        with _session_lock:
            own = None if self._keys else _session().get_credentials()
        for key in filter(None, own.get_frozen_credentials()[:3] if own else self._keys):
            text = text.replace(key, "[credential]")
        return text


def _read_key(uid: int, name: str, path: str) -> str:
    hold = EC2Hold.NO_CREDENTIALS
    key = read_file(uid, path, name, hold).decode("utf-8-sig", "replace").strip()
    if not _KEY.fullmatch(key):
        raise EC2Refused(f"the file of {name} must hold the key, and nothing else", hold)
    return key


@cache
def _session() -> Any:
    import boto3

    return boto3.Session()


def _new_client(account: EC2Account, keys: tuple[str, ...]) -> Any:
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError

    settings = Config(
        connect_timeout=10, read_timeout=60, retries={"mode": "standard", "total_max_attempts": 1}
    )
    given = dict(zip(("aws_access_key_id", "aws_secret_access_key"), keys, strict=False))
    try:
        with _session_lock:
            if not keys and _session().get_credentials() is None:
                raise EC2Refused(_NO_KEYS, EC2Hold.NO_CREDENTIALS)
            return _session().client(
                "ec2", account.region, endpoint_url=account.endpoint, config=settings, **given
            )
    except (BotoCoreError, ValueError) as error:
        problem = f"boto3 cannot be set up for {account.host} ({type(error).__name__})"
        raise EC2Refused(problem, EC2Hold.NO_CREDENTIALS) from None
