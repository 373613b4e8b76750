"""Runs each page's shell examples in one shell, in a scratch copy of the repository.

An `sh` block must succeed. A `console` block must also print its lines that do not start with `$`.
A block that follows "this as `NAME`:" is saved under that name.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"(?:this as `(\S+)`:\n\n)?^```(\w+)[^\n]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
# Blocks that need a server, or that measure for minutes.
NOT_RUN = re.compile(r"s3://|hdfs://|--spark |^benches/", re.MULTILINE)
# Commands that the steps `test` and `package` run.
RUN_ELSEWHERE = ("cargo test --workspace", "cargo install ")
OUTSIDE_THE_CLONE = {"tutorial.md"}


def steps(page: str) -> Iterator[str]:
    for name, language, text in BLOCK.findall(page):
        text = text.replace("REPOSITORY_URL", shlex.quote(ROOT.as_uri()))
        lines = text.splitlines(keepends=True)
        if name:
            yield f"printf %s {shlex.quote(text)} >{name}\n"
        elif language not in ("sh", "console") or NOT_RUN.search(text):
            continue
        elif language == "sh":
            yield "".join(line for line in lines if not line.startswith(RUN_ELSEWHERE))
        else:
            typed = "".join(line[2:] for line in lines if line.startswith("$ "))
            shown = "".join(line for line in lines if not line.startswith("$ "))
            yield f'{{\n{typed}}} >"$printed"\nprintf %s {shlex.quote(shown)} | diff - "$printed"\n'


def run(page: Path) -> Iterator[str]:
    script = "".join(steps(page.read_text(encoding="utf-8")))
    if not script:
        return
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "mr")
        clone.mkdir()
        # Through links, Cargo finds that it has built these sources already.
        for entry in ROOT.iterdir():
            if entry.is_dir():
                (clone / entry.name).symlink_to(entry)
            else:
                shutil.copy2(entry, clone)
        # A failure on the left of `&&` does not stop the shell, but the commands after it fail.
        shell = ["bash", "-euxo", "pipefail", "-c", f"printed={scratch}/printed\n{script}"]
        where = scratch if page.name in OUTSIDE_THE_CLONE else clone
        result = subprocess.run(shell, cwd=where, capture_output=True, text=True, check=False)
    print(f"{page.name}: {time.monotonic() - start:.0f} s", flush=True)
    if result.returncode != 0:
        yield f"an example failed:\n{result.stderr}{result.stdout}"


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def dead_links(page: Path) -> Iterator[str]:
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{path}#{anchor} does not exist"


def differences(translation: Path) -> Iterator[str]:
    pages = (page.read_text(encoding="utf-8") for page in (translation, ROOT / "README.md"))
    translated, original = ([block[1:] for block in BLOCK.findall(page)] for page in pages)
    if translated != original:
        yield "its examples are not those of README.md"


def main() -> None:
    chosen = [Path(name).resolve() for name in sys.argv[1:]]
    faults = []
    for page in chosen or sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]):
        check = differences if page.name == "README.zh-CN.md" else run
        faults += [f"{page.name}: {fault}" for fault in (*dead_links(page), *check(page))]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
