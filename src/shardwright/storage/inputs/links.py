"""Reads the page by which a web server lists a folder."""

from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit


def links_below(url: str, page: str) -> set[str]:
    """Return the page's links to what lies right in the folder `url`, relative to that."""
    parser, folder = _Links(), urlsplit(url)
    parser.feed(page)
    links = set()
    for target in (urlsplit(urljoin(url, link)) for link in parser.links):
        parent, _, name = target.path.removesuffix("/").rpartition("/")
        is_within = (target.hostname, unquote(f"{parent}/")) == (
            folder.hostname,
            unquote(folder.path),
        )
        if is_within and name and "/" not in unquote(name) and not target.query:
            links.add(target.path.removeprefix(f"{parent}/"))
    return links


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        link = dict(attrs).get("href")
        if tag == "a" and link:
            self.links.append(link)
