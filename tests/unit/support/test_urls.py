import pytest

from scheduler_core.support.urls import file_name, inside, transfer_method, without_tokens


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at https://u:p,w@host/a?t=1&u=2: gone", "at https://host/a: gone"),
        ("( URL file = s3://b/k#frag )", "( URL file = s3://b/k )"),
        ('"a,https://h/x?t=a;b,c"', '"a,https://h/x"'),
        ("a,https://h/x,osdf:///y?authz=Bearer%20x", "a,https://h/x,osdf:///y"),
        ("docker://lab/tool@sha256:ab", "docker://lab/tool@sha256:ab"),
        ("docker://tool:1@sha256:ab", "docker://tool:1@sha256:ab"),
        ("https://h/a;v=1?t=1 https://h/run,1/?sig=2", "https://h/a;v=1 https://h/run,1/"),
        ("https://h/x,https://u:pa/ss@h/y", "https://h/x,https://h/y"),
        ("https://h:80/me@work https://[::1]/a@b", "https://h:80/me@work https://[::1]/a@b"),
        ("what? me@example.org", "what? me@example.org"),
    ],
)
def test_tokens_are_taken_out_of_any_text(text, shown):
    assert without_tokens(text) == shown


@pytest.mark.parametrize(
    ("name", "method", "last"),
    [
        ("HTTPS://h/a b?x=/y", "https", "a b"),
        ("own+osdf:///a/b", "osdf", "b"),
        ("d/a?b", "", "a?b"),
    ],
)
def test_the_method_and_the_name_of_a_file(name, method, last):
    assert (transfer_method(name), file_name(name)) == (method, last)


def test_a_name_goes_before_the_query_unless_it_is_whole():
    assert inside("https://h/d/?t=1", "a/b") == "https://h/d/a/b?t=1"
    assert [inside("out", name) for name in ("a", "/a", "s3://a")] == ["out/a", "/a", "s3://a"]
