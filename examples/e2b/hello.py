"""A program for E2B's SDK, which knows nothing of Mayfly. It needs `pip install e2b`."""

from e2b import Sandbox

with Sandbox.create() as sandbox:
    print(sandbox.commands.run("echo Hello from a sandbox").stdout, end="")
