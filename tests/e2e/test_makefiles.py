"""What the makefiles must leave alone."""

import re

from client import ROOT


def test_the_benchmarks_variables_mean_nothing_else_to_make():
    """One on the command line overrides the makefiles' own of that name."""
    theirs = re.findall(r"^\| `([A-Z_]+)` \|", (ROOT / "docs/benchmark.md").read_text(), re.M)
    files = [ROOT / "Makefile", *ROOT.glob("*/*.mk"), *ROOT.glob("*/*/*.mk")]
    ours = re.findall(r"^(\w+) *[:+]?=", "".join(file.read_text() for file in files), re.M)
    assert "FIRECRACKER" in theirs and "BIN" in ours
    assert not set(theirs) & set(ours)
