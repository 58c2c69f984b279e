"""Puts the binary among a wheel's scripts, and its sources into a source distribution."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import toolchain
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging import tags

SOURCES = "LICENSE go.mod go.sum annotators checkpoints cmd data eval internal model train"


class BinaryHook(BuildHookInterface):  # type: ignore[type-arg]
    """An editable install gets no binary, since it would go stale."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Add to what hatchling packs."""
        prebuilt, target = os.environ.get(toolchain.PREBUILT), os.environ.get(toolchain.TARGET, "")
        if self.target_name == "sdist":
            for name in SOURCES.split():
                build_data["force_include"][str(toolchain.MODULE / name)] = f"go/{name}"
            return
        if version == "editable" or prebuilt == "none":
            return
        if target and target not in toolchain.PLATFORMS:
            raise SystemExit(f"{target} is not one of {', '.join(toolchain.PLATFORMS)}")
        platform = toolchain.PLATFORMS[target] if target else next(tags.sys_tags()).platform

        self._folder = tempfile.TemporaryDirectory()  # it lasts as long as the build
        binary = Path(self._folder.name, "pluralrm.exe" if platform[:3] == "win" else "pluralrm")
        if not prebuilt:
            toolchain.build(binary, target)
        elif os.path.isabs(prebuilt) and os.path.isfile(prebuilt):
            shutil.copyfile(prebuilt, binary)
        else:
            raise SystemExit(f"{toolchain.PREBUILT}={prebuilt} is not a file's absolute path")
        binary.chmod(0o755)
        build_data["shared_scripts"][str(binary)] = binary.name
        build_data["tag"], build_data["pure_python"] = f"py3-none-{platform}", False
        if (licence := toolchain.MODULE / "LICENSE").is_file():
            build_data["extra_metadata"][str(licence)] = licence.name
