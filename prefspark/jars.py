"""Delta's jars, which its Python package does not hold. They are fetched once."""

import hashlib
import tempfile
import urllib.request
from importlib.metadata import version
from pathlib import Path

import platformdirs

from prefspark.config import SparkSettings
from prefspark.errors import UserError

_TIMEOUT_SECONDS = 120


def delta_jars(settings: SparkSettings) -> list[Path]:
    """Return the jars that match the installed Spark and Delta, fetching any that are missing."""
    delta, spark = version("delta-spark"), ".".join(version("pyspark").split(".")[:2])
    artifacts = (
        f"delta-spark_{spark}_2.13",
        "delta-storage",
        "delta-kernel-api",
        "delta-kernel-defaults",
    )
    folder = settings.jars_dir or platformdirs.user_cache_path("prefspark") / "jars"
    jars = {artifact: folder.resolve() / f"{artifact}-{delta}.jar" for artifact in artifacts}
    for artifact, jar in jars.items():
        url = f"{settings.maven_url.rstrip('/')}/io/delta/{artifact}/{delta}/{jar.name}"
        try:
            if not jar.exists():
                _fetch(url, jar)
        except OSError as error:
            raise UserError(
                f"Cannot fetch {jar.name} into {folder} ({error}). Set spark.maven_url to a Maven "
                "mirror, or spark.jars_dir to a folder that holds these jars of the group "
                f"io.delta: {', '.join(each.name for each in jars.values())}."
            ) from None
    return list(jars.values())


def _fetch(url: str, jar: Path) -> None:
    content, checksum = _download(url), _download(f"{url}.sha1")
    if hashlib.sha1(content).hexdigest().encode() not in checksum:
        raise OSError("the download does not match its checksum")
    jar.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jar.parent) as scratch:
        partial = Path(scratch, jar.name)
        partial.write_bytes(content)
        partial.replace(jar)


def _download(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        return response.read()
