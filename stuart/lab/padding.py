"""Unrelated code, to make a problem's project as large as an experiment needs."""

import random
from itertools import islice, product

from stuart.lab.problem import Files

_PER_MODULE = 20
_PER_PACKAGE = 25
_AREAS = ("freight", "payroll", "orchard", "turbine", "clinic", "quarry", "harbour", "foundry")
_THINGS = ("batch", "sensor", "voucher", "pallet", "shift", "sample", "permit", "meter", "crate")
_MEASURES = ("weight", "age", "cost", "depth", "score", "load", "length", "yield", "delay")
_SHAPES = (
    '''def total_{thing}_{measure}(rows: list[dict[str, int]]) -> int:
    """The {measure} of every {thing} above {number}, added up."""
    return sum(row["{measure}"] for row in rows if row["{measure}"] > {number})
''',
    '''def clamp_{thing}_{measure}(value: int, highest: int = {number}) -> int:
    """Keep a {thing}'s {measure} within its allowed range."""
    if value < 0:
        raise ValueError("a {thing} cannot have a negative {measure}")
    return min(value, highest)
''',
    '''def group_{thing}_by_{measure}(rows: list[dict[str, int]]) -> dict[int, int]:
    """How many of each {thing} fall in each band of {number}."""
    bands: dict[int, int] = {{}}
    for row in rows:
        band = row["{measure}"] // {number}
        bands[band] = bands.get(band, 0) + 1
    return bands
''',
    '''def describe_{thing}_{measure}(name: str, value: int) -> str:
    """One line about a {thing}'s {measure}."""
    level = "high" if value >= {number} else "normal"
    return f"{{name}}: {measure} {{value}} ({{level}})"
''',
)


def padding(records: int, seed: int) -> Files:
    """Modules that hold exactly this many functions, and nothing else."""
    chance = random.Random(seed)
    choices = list(product(_SHAPES, _THINGS, _MEASURES))
    files = {}
    for module, first in enumerate(range(0, records, _PER_MODULE)):
        group = module // _PER_PACKAGE
        package = f"{_AREAS[group % len(_AREAS)]}_desk{group + 1}"
        functions = (
            shape.format(thing=thing, measure=measure, number=chance.randint(2, 999))
            for shape, thing, measure in chance.sample(choices, _PER_MODULE)
        )
        files[f"{package}/__init__.py"] = ""
        name = f"{package}/{chance.choice(_THINGS)}_rules{module + 1}.py"
        files[name] = "\n\n".join(islice(functions, records - first))
    return files
