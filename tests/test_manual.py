"""The manual's generated page, and its links. `FLORET_REGENERATE=1` rewrites the page."""

import os
import re
from pathlib import Path

from programs import floret

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "models/README.md"]


def helps(*command):
    """Of each command that has no others under it."""
    text = floret(*command, "--help").stdout
    listed = text.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (?!help )(\S+)", listed, re.MULTILINE):
        yield from helps(*command, name)
    if not listed:
        yield " ".join(command), re.sub(" +\n", "\n", text)


def links(page):
    return re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())


def test_the_page_of_options_is_current_and_each_command_is_explained():
    found, page = dict(helps()), ROOT / "docs/options.md"
    text = "# Options\n\nThe `--help` of each of the [commands](commands.md).\n"
    text += "".join(f"\n## {name}\n\n```text\n{help_}```\n" for name, help_ in found.items())
    if os.environ.get("FLORET_REGENERATE") == "1":
        page.write_text(text)
    assert page.read_text() == text, "it is stale; run this test with FLORET_REGENERATE=1"
    explained = " ".join(re.findall("`(.*?)`", (ROOT / "docs/commands.md").read_text())).split()
    assert len(found) > 25 and set(" ".join(found).split()) <= set(explained)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for name, anchor in links(page):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name} links to {name}#{anchor}"
    assert {ROOT / name for name, _ in links(ROOT / "README.md")} >= set(ROOT.glob("docs/*.md"))
