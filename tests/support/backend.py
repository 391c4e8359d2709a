"""A build backend for sample projects. Like real ones, it writes a version file and compiles C."""

import glob
import os
import subprocess
import tomllib
import zipfile


def build_editable(folder, config_settings=None, metadata_directory=None):
    with open("pyproject.toml", "rb") as file:
        project = tomllib.load(file)["project"]
    name = project["name"]
    tag = subprocess.run(["git", "describe", "--tags"], capture_output=True, text=True).stdout
    with open(f"src/{name}/_version.py", "w") as file:
        file.write(f"TAG = {tag.strip()!r}\n")
    for source in glob.glob(f"src/{name}/*.c"):
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", f"{source[:-2]}.so"], check=True)
    info, wheel = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
    needs = "".join(f"Requires-Dist: {line}\n" for line in project.get("dependencies", ()))
    files = {
        f"{name}.pth": os.path.abspath("src"),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in files)
    with zipfile.ZipFile(os.path.join(folder, wheel), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return wheel
