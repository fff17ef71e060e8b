"""The designs that come with difdb, and finding a design by its path or its name."""

from pathlib import Path

from difdb.errors import InputError, suggest

STUDIES = Path(__file__).parent.parent / "studies"


def bundled_studies() -> list[str]:
    """Give the names of the bundled designs."""
    return sorted(path.parent.name for path in STUDIES.glob("*/design.toml"))


def find_design(source: str | Path) -> Path:
    """Give the file at this path, or else that of the bundled study with this name."""
    path = Path(source)
    if path.is_file():
        return path
    if str(source) in bundled_studies():
        return STUDIES / source / "design.toml"
    nearby = [str(each) for each in path.parent.glob("*.toml")]
    raise InputError(
        f"There is no design file or bundled study {str(source)!r}. "
        f"{suggest(str(source), [*nearby, *bundled_studies()])}"
    )
