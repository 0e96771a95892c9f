"""Direct access to the interpreter's memory, at build time."""

import gc
import importlib.machinery
import importlib.util
from collections.abc import Mapping, Sequence
from types import CodeType

from . import DATA_DIRECTORY, PACKAGES_DIRECTORY

_EXTENSION_SUFFIX = importlib.machinery.EXTENSION_SUFFIXES[0]
_spec = importlib.util.spec_from_file_location("_warren_memory", f"{DATA_DIRECTORY}/_warren_memory{_EXTENSION_SUFFIX}")
assert _spec
_extension = importlib.util.module_from_spec(_spec)

#: The address of the view's first byte. CPython refuses a view at address 0.
_VIEW_ADDRESS = 8
_MEMORY: memoryview = _extension.memory

#: `_Py_IMMORTAL_MINIMUM_REFCNT` and `_Py_IMMORTAL_INITIAL_REFCNT` of a 32-bit CPython (PEP 683).
_IMMORTAL_THRESHOLD = 1 << 30
_IMMORTAL_REFERENCE_COUNT = 5 << 28


def make_objects_immortal() -> None:
    """The interpreter then never writes their reference counts, so a turn that only reads a page does not copy it."""
    # An object's first word is its reference count.
    words = _MEMORY.cast("I")
    get_referents = gc.get_referents
    pending = gc.get_objects()
    while pending:
        item = pending.pop()
        index = (id(item) - _VIEW_ADDRESS) >> 2
        if words[index] >= _IMMORTAL_THRESHOLD:
            continue
        words[index] = _IMMORTAL_REFERENCE_COUNT
        item_type = type(item)
        if item_type is str:
            continue
        # The collector visits neither a code object's fields nor the string keys of a dictionary.
        if item_type is CodeType:
            pending += item.co_consts, item.co_names, item.co_name, item.co_qualname
        elif item_type is dict:
            pending += item
        pending += get_referents(item)


class ThreadLocals:
    """The thread-local variables of Rust extension modules, where `rand` and `fastrand` keep their generators.

    Restoring their initial values makes each sandbox a new thread to that code, which then seeds a new generator.
    """

    def __init__(self, ranges_by_module: Mapping[str, Sequence[Sequence[int]]]) -> None:
        """Must run before any of the modules is imported. A range is an offset in the module's data, and a size."""
        self._initial_values: list[tuple[int, bytes]] = []
        for module, ranges in ranges_by_module.items():
            data_address = _extension.find_symbol(f"{PACKAGES_DIRECTORY}/{module}{_EXTENSION_SUFFIX}")
            if not data_address:
                raise ImportError(f"the extension module {module} does not export `__dso_handle`")
            for offset, size in ranges:
                start = data_address + offset - _VIEW_ADDRESS
                self._initial_values.append((start, bytes(_MEMORY[start : start + size])))

    def restore_initial_values(self) -> None:
        for start, value in self._initial_values:
            _MEMORY[start : start + len(value)] = value
