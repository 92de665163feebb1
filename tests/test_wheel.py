"""The wheel, as it works outside the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
USE = """
import sys, importlib.resources, secondguess
from streamlit.testing.v1 import AppTest

dashboard = importlib.resources.files("secondguess_dashboard")
assert all(str(path).startswith(sys.argv[1]) for path in (secondguess.__file__, dashboard))
assert "sg-findings" in secondguess.report("reviews").read_text(encoding="utf-8")
app = AppTest.from_file(str(dashboard / "app.py"), default_timeout=60).run()
assert app.get("plotly_chart") and not app.exception
"""


def test_the_wheel_has_every_file_and_works_elsewhere(run, tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
        (entry_points,) = (archive.read(name) for name in archive.namelist() if name.endswith("entry_points.txt"))
    sources = {
        path.relative_to(ROOT / root).as_posix()
        for root in ("core", "dashboard")
        for path in (ROOT / root).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert packed == sources
    assert "secondguess_dashboard/.streamlit/config.toml" in packed
    assert b"secondguess = secondguess.cli:main" in entry_points
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-c", USE, tmp_path / "site"], cwd=tmp_path, env=environment, check=True)
