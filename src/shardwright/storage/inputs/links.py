"""Reads the page by which a web server lists a folder."""

from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit


def links_below(url: str, page: str) -> set[str]:
    """Return the page's links to what lies right in the folder `url`, relative to that."""
    parser, found = _Links(), set()
    parser.feed(page)
    folder = urlsplit(urljoin(url, "./"))
    for link in parser.links:
        with suppress(ValueError):  # it is no URL
            target = urlsplit(urljoin(url, link))
            parent, _, name = target.path.removesuffix("/").rpartition("/")
            same_host = (target.hostname, target.port) == (folder.hostname, folder.port)
            is_within = same_host and unquote(f"{parent}/") == unquote(folder.path)
            if is_within and name and "/" not in unquote(name) and not target.query:
                found.add(target.path.removeprefix(f"{parent}/"))
    return found


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        link = dict(attrs).get("href")
        if tag == "a" and link:
            self.links.append(link)
