"""Runs a page of the guide, and compares what it prints with what the page shows."""

import re
import shutil
import subprocess

from helpers import ROOT

NUMBER = r"-?\d+(?:\.\d+)?"
END_OF_BLOCK = "-- end of the block --"


def run(page, folder, env, edit=lambda commands: commands):
    """Run the page's sh blocks in one shell. Return each one's shown and printed output."""
    shutil.copytree(ROOT / "testdata" / "guide", folder / "testdata" / "guide")
    text = (ROOT / "docs" / "guide" / page).read_text(encoding="utf-8")
    blocks = re.findall(r"(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", text)
    script = "".join(f"{edit(commands)}echo '{END_OF_BLOCK}'\n" for commands, _ in blocks)
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout
    printed = done.stdout.split(END_OF_BLOCK)[:-1]
    return [(shown, said) for (_, shown), said in zip(blocks, printed, strict=True)]


def shows(shown, printed):
    """Report whether the passages between the shown "..." were printed, in order.

    Words must be the same, whatever the spacing, and numbers must be near.
    """
    printed, at = " ".join(printed.split()), 0
    for passage in filter(None, (" ".join(p.split()) for p in shown.split("..."))):
        pattern = re.compile(f"({NUMBER})".join(map(re.escape, re.split(NUMBER, passage))))
        numbers = re.findall(NUMBER, passage)
        while (found := pattern.search(printed, at)) and not all(
            map(near, numbers, found.groups(), [passage] * len(numbers))
        ):
            at = found.start() + 1
        if not found:
            return False
        at = found.end()
    return True


def near(shown, printed, passage):
    """Allow for another CPU's rounding, which changes a training run as another seed would."""
    difference = abs(float(shown) - float(printed))
    if f"{shown}%" in passage:
        return difference <= 2 + 0.15 * float(shown)
    if "." in shown:
        last_digit = 10 ** -len(shown.partition(".")[2])
        return difference <= 3 * last_digit + 0.05 * abs(float(shown))
    return difference == 0  # a count


def check(page, folder, env):
    outputs = run(page, folder, env)
    assert outputs[0][0], f"{page} does not start with an example and its output"
    for shown, printed in outputs:
        assert shows(shown, printed), f"{page} shows\n{shown}\nbut this is printed:\n{printed}"
