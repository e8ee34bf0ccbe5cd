"""Checks the relative links of the manual and of the repository's own pages.

Usage: links.py ROOT. Each link must name a file that exists, and a heading of it if it has an
anchor. The manual is installed without the sources, so none of its links may leave docs/, and
its index must list every page.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`[^`]*`")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
LINK = re.compile(r'(?:\]\(|<img src=")([^)"]+)')


def read_prose(page: Path) -> str:
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def find_anchors(page: Path) -> Iterator[str]:
    """The anchors that GitHub gives the headings. A repeated one gets a number."""
    seen: Counter[str] = Counter()
    for heading in HEADING.findall(read_prose(page)):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def find_links(page: Path) -> Iterator[tuple[str, Path, str]]:
    """Each relative link as it is written, with its file and its anchor."""
    for link in LINK.findall(CODE_SPAN.sub("", read_prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def find_faults(root: Path) -> Iterator[str]:
    docs = root / "docs"
    index = docs / "README.md"
    manual = sorted(docs.rglob("*.md"))
    for page in [*manual, *sorted(root.glob("*.md"))]:
        for link, target, anchor in find_links(page):
            if not target.exists():
                yield f"{page}: '{link}' names no file"
            elif page in manual and not target.is_relative_to(docs):
                yield f"{page}: '{link}' leaves the manual"
            elif anchor and anchor not in find_anchors(target):
                yield f"{page}: '{link}' names no heading"

    listed = {index} | {target for _, target, _ in find_links(index)}
    yield from (f"{index}: {page} is not listed" for page in manual if page not in listed)


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(sys.argv[1]).resolve())) or None)
