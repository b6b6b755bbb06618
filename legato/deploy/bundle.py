"""Finds a deploy file by its path, or by the name of a bundled profile."""

from pathlib import Path

from legato.deploy.tree import suggest
from legato.errors import ConfigurationError

_PACKAGE = Path(__file__).resolve().parent


def bundled_profiles() -> dict[str, Path]:
    # A wheel carries the profiles inside the package; a checkout keeps them in its root.
    packaged = _PACKAGE / "profiles"
    folder = packaged if packaged.is_dir() else _PACKAGE.parents[1] / "deploy"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_profile(name: str, folder: Path = Path()) -> Path:
    """A file in `folder` wins over a bundled one of the same name."""
    path = folder / Path(name).expanduser() if name.startswith("~/") else folder / name
    profiles = bundled_profiles()
    stem = name.removesuffix(".yaml")
    try:
        if path.exists() and not path.is_dir():
            return path
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"cannot look for the deploy file '{name[:200]}': {error}") from error
    if stem in profiles:
        return profiles[stem]
    fix = suggest(
        stem, profiles, f"give a file's path or one of {', '.join(profiles)}, and a model with --model"
    )
    raise ConfigurationError(f"'{path}' is neither a deploy file nor a bundled profile; {fix}")
