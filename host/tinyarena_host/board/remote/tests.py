# mypy: disable-error-code="attr-defined"
"""Runs a test function, with stand-ins for the most used parts of pytest."""

import io
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .models import models


class Skipped(BaseException):
    pass


class pytest:
    class raises:
        def __init__(self, kinds: "Any", match: str = "") -> None:
            self.kinds, self.match = kinds, match

        def __enter__(self) -> "Any":
            return self

        def __exit__(self, kind: "Any", value: "Any", _: object) -> bool:
            assert kind, "DID NOT RAISE " + repr(self.kinds)
            self.type, self.value = kind, value
            if self.match and isinstance(value, self.kinds):
                assert __import__("re").search(self.match, str(value)), repr(value) + " does not match " + self.match
            return isinstance(value, self.kinds)

    class approx:
        def __init__(self, expected: "Any", rel: "Any" = None, abs: "Any" = None) -> None:
            self.expected, self.abs = expected, 1e-12 if abs is None else abs
            self.rel = rel or (1e-6 if rel is None and abs is None else 0)

        def __eq__(self, actual: "Any") -> bool:
            if isinstance(self.expected, (int, float)):
                return bool(abs(actual - self.expected) <= max(self.rel * abs(self.expected), self.abs))
            pairs = zip(self.expected, actual)  # noqa: B905
            return len(actual) == len(self.expected) and all(type(self)(e, self.rel, self.abs) == a for e, a in pairs)

        def __repr__(self) -> str:
            return "approx(" + repr(self.expected) + ")"

    @staticmethod
    def skip(reason: str = "") -> None:
        raise Skipped(reason)

    @staticmethod
    def fail(reason: str = "") -> None:
        raise AssertionError(reason)


def run_test(path: str, function: str, stand_ins: dict[str, str], keys: dict[str, int]) -> tuple[str, str]:
    """The outcome, with the traceback or the reason."""
    folder, name = path[:-3].rsplit("/", 1)
    sys.path.append(folder)
    try:
        module = __import__(name)
        for alias, part in stand_ins.items():
            setattr(module, alias, getattr(pytest, part) if part else pytest)
        module.__arguments__.update({argument: models[key] for argument, key in keys.items()})
        getattr(module, function)(**module.__arguments__)
    except Skipped as reason:
        return "skipped", str(reason)
    except (Exception, SystemExit) as error:
        text = io.StringIO()
        sys.print_exception(error, text)
        return "failed", text.getvalue()
    return "passed", ""
