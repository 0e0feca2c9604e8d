"""moto's EC2 server on loopback, behind a wrapper that adds what AWS does and moto does not."""

import io
import logging
import re
import socket
import threading
from collections import defaultdict
from urllib.parse import parse_qsl, urlencode
from xml.etree import ElementTree

import pytest

KEY_ID, SECRET = "AKIADUMMYKEYID000001", "dummy/secret+0123456789abcdefghijklmnopq"
OWN_KEY_ID, OWN_SECRET = "AKIADUMMYDAEMON00002", "dummy/daemon+0123456789abcdefghijklmnopq"
#: In place of an error: carry the call out, and then hang up.
LOST = "lost"
_ERROR = (
    "<Response><Errors><Error><Code>{}</Code><Message>{}</Message></Error></Errors>"
    "<RequestID>1</RequestID></Response>"
)
_SAFE_ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": OWN_KEY_ID,
    "AWS_SECRET_ACCESS_KEY": OWN_SECRET,
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
    "no_proxy": "127.0.0.1",
}


def error(code, status=400, message="It says so."):
    return status, _ERROR.format(code, message).encode()


class Cloud:
    """The test's own calls, through `client`, meet no fault and are not counted."""

    def __init__(self, app, session):
        self._app, self._session = app, session
        self._lock = threading.Lock()
        self._faults = defaultdict(list)
        self._replies = {}
        #: The product's requests, as query parameters, each with its "Authorization".
        self.requests = []
        #: As AWS does, answer a repeated ClientToken with the first reply.
        self.keeps_tokens = False
        #: While this is set, new instances go into `hidden`, and no call knows of those.
        self.hides_new = False
        self.hidden = set()
        #: By instance: what the listing says in place of the truth.
        self.states, self.reasons = {}, {}
        self.page_size = None
        self.ignores_filters = False
        self._own = self._serve(self._answer_the_test)
        self._server = self._serve(self._answer)
        self._port = self._server.server_port
        self.url = f"http://127.0.0.1:{self._port}"
        self.client = self.client_in("us-east-1")

    def client_in(self, region):
        own = f"http://127.0.0.1:{self._own.server_port}"
        return self._session.client("ec2", region, endpoint_url=own)

    def go_down(self):
        _stop(self._server)
        self._server = None

    def come_up(self):
        self._server = self._serve(self._answer, self._port)

    def close(self):
        for server in filter(None, (self._server, self._own)):
            _stop(server)

    def fail(self, action, fault, times=1):
        """`fault` is LOST, or a status with a body."""
        self._faults[action] += [fault] * times

    def mend(self):
        self._faults.clear()

    def calls(self, action):
        return [request for request in self.requests if request["Action"] == action]

    def instances(self):
        """All that there have ever been, oldest first."""
        reservations = self.client.describe_instances()["Reservations"]
        return [instance for each in reservations for instance in each["Instances"]]

    def alive(self):
        return [i["InstanceId"] for i in self.instances() if i["State"]["Name"] != "terminated"]

    def keys(self):
        pairs = self.client.describe_key_pairs(IncludePublicKey=True)["KeyPairs"]
        return {pair["KeyName"]: pair["PublicKey"] for pair in pairs}

    def lets_in(self, name, key_file):
        """Whether this private key fits the instance's key pair."""
        from cryptography.hazmat.primitives import serialization as forms

        instance = next(each for each in self.instances() if each["InstanceId"] == name)
        public = forms.load_ssh_public_key(self.keys()[instance["KeyName"]].encode())
        return forms.load_pem_private_key(key_file.read_bytes(), None).public_key() == public

    def terminate(self, instance):
        self.client.terminate_instances(InstanceIds=[instance])

    def _serve(self, app, port=0):
        from werkzeug.serving import make_server

        server = make_server("127.0.0.1", port, app, threaded=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    def _answer_the_test(self, environ, start_response):
        with self._lock:  # moto cannot serve two threads at once
            return list(self._app(environ, start_response))

    def _answer(self, environ, start_response):
        body = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))
        request = dict(parse_qsl(body.decode()))
        with self._lock:
            self.requests.append(request | {"Authorization": environ["HTTP_AUTHORIZATION"]})
            faults = self._faults[request["Action"]]
            fault = faults.pop(0) if faults else None
            status, reply = fault if fault not in (None, LOST) else self._as_aws(environ, request)
        if fault == LOST:
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        start_response(f"{status} -", [("Content-Type", "text/xml")])
        return [reply]

    def _as_aws(self, environ, request):
        action, token = request["Action"], request.get("ClientToken")
        if request.get("InstanceId.1") in self.hidden:
            return error("InvalidInstanceID.NotFound")
        if action == "RunInstances" and self.keeps_tokens and token in self._replies:
            return 200, self._replies[token]
        if self.ignores_filters:
            request = {key: value for key, value in request.items() if "Filter" not in key}
        if action == "DescribeInstances" and self.page_size:
            request["MaxResults"] = self.page_size
        status, reply = self._ask_moto(environ, request)
        if action == "RunInstances" and status == 200:
            self._replies[token] = reply
            if self.hides_new:
                self.hidden.add(re.search(r"<instanceId>(.*?)<", reply.decode())[1])
        return status, self._rewritten(reply) if action == "DescribeInstances" else reply

    def _ask_moto(self, environ, request):
        body, statuses = urlencode(request).encode(), []
        environ = environ | {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        environ.pop("werkzeug.request", None)
        reply = b"".join(self._app(environ, lambda status, *_: statuses.append(status)))
        return int(statuses[0].split()[0]), reply

    def _rewritten(self, reply):
        root = ElementTree.fromstring(re.sub(rb' xmlns="[^"]*"', b"", reply))
        for group in root.iter("instancesSet"):
            for item in list(group):
                name = item.findtext("instanceId")
                if name in self.hidden:
                    group.remove(item)
                if name in self.states:
                    item.find("instanceState/name").text = self.states[name]
                if name in self.reasons:
                    item.find("stateReason/code").text = self.reasons[name]
        return ElementTree.tostring(root)


def _stop(server):
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="session")
def moto_parts():
    """Moto's application, and a boto3 session with dummy credentials."""
    with pytest.MonkeyPatch.context() as patch:
        make_safe(patch)
        import boto3
        from moto.server import create_backend_app

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        return create_backend_app("ec2"), boto3.Session("dummy", "dummy")


def make_safe(patch):
    for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN"):
        patch.delenv(name, raising=False)
    for name, value in _SAFE_ENVIRONMENT.items():
        patch.setenv(name, value)


@pytest.fixture
def cloud(moto_parts, monkeypatch):
    from moto.ec2.models import ec2_backends

    make_safe(monkeypatch)
    ec2_backends.reset()
    made = Cloud(*moto_parts)
    yield made
    made.close()
