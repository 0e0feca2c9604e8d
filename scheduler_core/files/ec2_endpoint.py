"""The URL of an EC2 service, as submit files and pool.toml give it."""

import re

#: In place of a key file's path: use the daemon's own credentials.
FROM_INSTANCE = "FROM INSTANCE"
_URL = re.compile(
    r"(https?)://([a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?(/[\w./~%-]*)?",
    re.ASCII | re.IGNORECASE,
)
_USUAL_PORTS = {"http": 80, "https": 443}


def endpoint_of(url: str) -> str:
    """Normalize an endpoint's URL. Raises ValueError."""
    match = _URL.fullmatch(url)
    if match is None or int(match[3] or 0) > 65535:
        # The URL is not quoted, since it may hold a password.
        raise ValueError("the URL must be such as https://ec2.eu-west-1.amazonaws.com")
    scheme, host = match[1].lower(), match[2].lower()
    port = f":{int(match[3])}" if match[3] and int(match[3]) != _USUAL_PORTS[scheme] else ""
    return f"{scheme}://{host}{port}{(match[4] or '').rstrip('/')}"


def endpoint_in(grid_resource: str) -> str:
    """The endpoint in a job's GridResource, "ec2 URL". Raises ValueError."""
    return endpoint_of(" ".join(grid_resource.split()[1:]))
