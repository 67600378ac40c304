"""The README's commands, each block under the heading that it stands below."""

import re
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]


def sections():
    found = {}
    for section in re.split(r"^##? ", (TOP / "README.md").read_text(), flags=re.M)[1:]:
        if blocks := re.findall(r"^```sh\n(.*?)^```$", section, re.M | re.S):
            found[section.partition("\n")[0]] = "".join(blocks)
    return found


def lines(heading, program):
    """Those of the section that run the program, without their comments."""
    commands = [line.partition(" #")[0].strip() for line in sections()[heading].splitlines()]
    return [command for command in commands if command.startswith(f"{program} ")]
