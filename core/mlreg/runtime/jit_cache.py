"""numba's cache on disk, which a full disk or a killed process may have left damaged."""

from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache


class MendingCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # the ways in which a pickle can be wrong are not ours to list
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError):
            super().save_overload(sig, data)
