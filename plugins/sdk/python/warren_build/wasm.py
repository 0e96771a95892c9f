"""The sections of WebAssembly binaries."""

import json
import re
from collections.abc import Iterator

WASM_MAGIC = b"\0asm"

_HEADER_SIZE = 8
_CUSTOM_SECTION = 0
_CORE_MODULE_SECTION = 1
_NAME_SECTION = b"\4name"
#: JSON: the offset in the module's data and the size of each thread-local variable.
_THREAD_LOCALS_SECTION = b"\x14warren:thread-locals"
#: A row of the linker's map: an address, an offset in the file, a size and a symbol.
_THREAD_LOCAL_ROW = re.compile(r"(?m)^ *([0-9a-f]+) +[0-9a-f]+ +([0-9a-f]+) +\w*__RUST_STD_INTERNAL_VAL[\w.]*$")


def find_shared_libraries(component: bytes) -> Iterator[tuple[str, bytes]]:
    """libc and libpython. Linking an extension against them reports an undefined symbol for that package alone."""
    for section_id, module, _ in _split_sections(component, _HEADER_SIZE):
        if section_id != _CORE_MODULE_SECTION:
            continue
        for inner_id, section, start in _split_sections(module, _HEADER_SIZE):
            if inner_id == _CUSTOM_SECTION and section.startswith(_NAME_SECTION):
                # The first subsection is the module's name, after its length.
                name = next(_split_sections(section, len(_NAME_SECTION)))[1][1:]
                if name.startswith(b"lib") and name.endswith(b".so"):
                    # This last section names data segments that the snapshot removed, which the linker refuses.
                    yield name.decode(), module[:start]


def encode_thread_locals(linker_map: str) -> bytes:
    """A section to append to a Rust extension. Without threads, Rust compiles these variables as named statics."""
    ranges = [[int(address, 16), int(size, 16)] for address, size in _THREAD_LOCAL_ROW.findall(linker_map)]
    content = _THREAD_LOCALS_SECTION + json.dumps(ranges).encode()
    # LEB128, padded to four bytes.
    size = bytes(len(content) >> shift & 0x7F | (0x80 if shift < 21 else 0) for shift in (0, 7, 14, 21))
    return bytes([_CUSTOM_SECTION]) + size + content


def read_thread_locals(module: bytes) -> list[list[int]]:
    for section_id, section, _ in _split_sections(module, _HEADER_SIZE):
        if section_id == _CUSTOM_SECTION and section.startswith(_THREAD_LOCALS_SECTION):
            ranges: list[list[int]] = json.loads(section.removeprefix(_THREAD_LOCALS_SECTION))
            return ranges
    return []


def _split_sections(data: bytes, offset: int) -> Iterator[tuple[int, bytes, int]]:
    """Yields the id, content and offset of each section. The content follows its size in LEB128."""
    while offset < len(data):
        start = offset
        section_id = data[offset]
        size = shift = 0
        while True:
            offset += 1
            size |= (data[offset] & 0x7F) << shift
            shift += 7
            if data[offset] < 0x80:
                break
        yield section_id, data[offset + 1 : offset + 1 + size], start
        offset += 1 + size
