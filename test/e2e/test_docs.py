"""The manual's examples run, and its links lead somewhere.

A page's `sh` and `python` blocks run in order, in an empty folder that has `examples/`. One that
cannot run there follows the line `<!-- not run: REASON -->`.
"""

import os
import re
import subprocess
import sys

import pytest

from scripts.environment import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+? -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def find_examples(page):
    blocks = BLOCK.findall(page.read_text())
    return [
        (kind, code) for excuse, kind, code in blocks if kind in {"sh", "python"} and not excuse
    ]


def as_one_script(examples):
    """Python blocks share their variables, so Python starts the shell for those in between."""
    shell = "__import__('subprocess').run(['bash', '-exo', 'pipefail', '-c', {!r}], check=True)\n"
    return "".join(code if kind == "python" else shell.format(code) for kind, code in examples)


@pytest.mark.parametrize("page", list(filter(find_examples, PAGES)), ids=lambda page: page.stem)
def test_examples_run(page, build_dir, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "page.py").write_text(as_one_script(find_examples(page)))
    environment = os.environ | {
        "PATH": os.pathsep.join([str(build_dir / "bin"), os.environ["PATH"]]),
        "PYTHONPATH": str(build_dir / "python"),
    }
    result = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-4000:]


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {path for path, _ in links(PAGES[0])} == set()
