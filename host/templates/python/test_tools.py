from tools import convert, download, greet
from witling import testing


def test_greet() -> None:
    assert greet("Ada") == {"text": "Hello, Ada!"}


def test_convert() -> None:
    with testing.gateway(rates_get=0.5) as calls:
        assert convert(5, "USD") == 2.5
    assert calls == [("rates_get", {"currency": "USD"})]


def test_download() -> None:
    with testing.http(lambda request: (200, f"from {request.url}")):
        assert download("https://example.com/") == {"text": "from https://example.com/"}
