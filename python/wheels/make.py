"""Build wheels that carry the binary. Any machine builds for every platform."""

import argparse
import os
import subprocess
import sys

import toolchain


def main() -> int:
    """Build each target in turn, and stop at the first that fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    known = ", ".join(toolchain.PLATFORMS)
    parser.add_argument("targets", metavar="TARGET", nargs="*", help=f"{known} (default: all)")
    parser.add_argument("-o", "--output", metavar="DIR", default="dist", help="default: dist")
    args = parser.parse_args()
    if unknown := set(args.targets).difference(toolchain.PLATFORMS):
        parser.error(f"{unknown.pop()} is not one of {known}")
    if os.environ.get(toolchain.PREBUILT) and len(args.targets) != 1:
        parser.error(f"{toolchain.PREBUILT} is one platform's binary: name that target alone")
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", args.output]
    for target in args.targets or toolchain.PLATFORMS:
        env = os.environ | {toolchain.TARGET: target}
        if code := subprocess.run([*pip, toolchain.PACKAGE], env=env).returncode:
            return code
    return 0


if __name__ == "__main__":
    sys.exit(main())
