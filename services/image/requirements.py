"""Prints what an extra of pyproject.toml needs, so that an image's dependencies outlast code edits."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]


def requirements(extra: str) -> list[str]:
    found = []
    for requirement in project["optional-dependencies"][extra]:
        if requirement.startswith("legato["):
            for other in requirement.removeprefix("legato[").removesuffix("]").split(","):
                found += requirements(other.strip())
        else:
            found.append(requirement)
    return found


if __name__ == "__main__":
    print(*project["dependencies"], *requirements(sys.argv[1]), sep="\n")
