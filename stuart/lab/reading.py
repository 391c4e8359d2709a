"""Errors in the files of a problem set or of a run, as one line that names the place."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from stuart.errors import StuartError


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Turn any error in the data being read into a StuartError that names `place`."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise StuartError(f"{place} is wrong ({cause}). Correct it.") from None
    except UnicodeDecodeError:
        raise StuartError(f"{place} is not UTF-8 text. Save it as UTF-8.") from None
    except SyntaxError as error:
        raise StuartError(
            f"{place} has code that is not Python ({error.msg}). Correct it."
        ) from None
    except (ValueError, RecursionError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise StuartError(f"{place} is wrong ({error}). Correct it.") from None
