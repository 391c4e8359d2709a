import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_all_data_and_works_away_from_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    sources = (path for path in (ROOT / "stuart").rglob("*") if "__pycache__" not in path.parts)
    assert [path for path in sources if not (site / path.relative_to(ROOT)).exists()] == []

    code = "import stuart; stuart.Project.init('../new'); print(stuart.store.migrate.MIGRATIONS)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=site, text=True)
    assert Path(printed.strip()) == site / "stuart/store/migrations"
    assert (tmp_path / "new/stuart.db").is_file()
