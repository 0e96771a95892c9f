import errno
import hashlib
import importlib
import importlib.metadata
import importlib.util
import os
import shutil
import sqlite3
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import jinja2
import optional_feature


@contextmanager
def raises(error_class, text=""):
    try:
        yield
    except error_class as error:
        assert text in str(error), repr(error)
    else:
        raise AssertionError(f"expected {error_class}")


def check_lazy_imports():
    assert importlib.import_module("json.tool").main
    assert importlib.import_module("six").PY3, "a marker is evaluated for the guest's Python"
    assert importlib.util.find_spec("colorama") is None
    with raises(ModuleNotFoundError, "json.absent"):
        importlib.import_module("json.absent")


def check_standard_library_data():
    zone = importlib.import_module("zoneinfo").ZoneInfo
    assert datetime(2027, 7, 1, 12, tzinfo=UTC).astimezone(zone("Europe/Oslo")).hour == 14
    assert str(zone("UTC")) == "UTC"
    assert "日本".encode("shift_jis") == b"\x93\xfa\x96{"
    # RFC 6070.
    key = hashlib.pbkdf2_hmac("sha1", b"passwordPASSWORDpassword", b"saltSALTsaltSALTsaltSALTsaltSALTsalt", 4096, 25)
    assert key.hex() == "3d2eec4fe41c849b80c8d83662c0e44a8b291a964cf2f07038"


def check_project_and_package_files():
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader("templates"), autoescape=True)
    assert templates.get_template("greeting.html").render(name="<é>") == "Hello, &lt;é&gt;!"
    assert importlib.import_module("markupsafe._speedups"), "the C extension is compiled"
    assert importlib.metadata.version("jinja2") == jinja2.__version__
    assert Path(__file__).with_name("templates").is_dir()
    for path in ("agent.py", "new.txt"):
        with raises(OSError, os.strerror(errno.EROFS)):
            Path(path).write_text("changed")
    with raises(OSError, os.strerror(errno.EROFS)):
        os.remove("agent.py")
    with raises(PermissionError):
        os.listdir("/0/../1")


def check_private_files_are_absent():
    assert {".env", ".hidden", "ignored.json", "warren.toml"}.isdisjoint(os.listdir())
    assert Path("generated.txt").read_text() == "generated"


def check_temporary_files():
    assert os.listdir("/tmp") == [], "no earlier sandbox's files"
    (Path.home() / "left-behind").write_text("text")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "a/b").mkdir(parents=True)
        (root / "a-sibling").mkdir()
        (root / "a/b/file").write_bytes(b"0123456789")
        with (root / "a/b/file").open("r+b") as file:
            file.seek(12)
            file.write(b"!")
            file.truncate(14)
        with (root / "a/b/file").open("ab") as file:
            file.write(b"end")
        (root / "a").rename(root / "c")
        assert (root / "c/b/file").read_bytes() == b"0123456789\0\0!\0end"
        assert sorted(os.listdir(root)) == ["a-sibling", "c"]
        for operation in (lambda: (root / "c").rename(root / "c/b/d"), (root / "c").rmdir, (root / "c").mkdir):
            with raises(OSError):
                operation()
        shutil.copytree("templates", root / "copy")
        assert (root / "copy/greeting.html").read_text() == Path("templates/greeting.html").read_text()
        with sqlite3.connect(root / "data.db") as database:
            database.execute("create table numbers as select 7 as value")
        assert sqlite3.connect(root / "data.db").execute("select * from numbers").fetchall() == [(7,)]
    assert not root.exists()
    # Together these exceed the memory limit, so each must be released.
    for _ in range(8):
        with tempfile.TemporaryFile() as file:
            file.write(bytes(20 << 20))
            assert file.seek(0, os.SEEK_END) == 20 << 20


def fill_temporary_directory():
    with tempfile.TemporaryFile() as file:
        while True:
            file.write(bytes(1 << 20))


def check_unavailable_modules():
    assert optional_feature.lzma is None, "a guarded import fails as usual"
    with raises(ImportError, "the project -> optional-feature -> needs-machine"):
        optional_feature.encrypt_text("text")
    with raises(ImportError, "ctypes"):
        optional_feature.get_pointer_size()


def raise_unprintable_error():
    class UnprintableError(Exception):
        def __str__(self):
            raise SystemExit

        __notes__ = property(__str__)

    raise UnprintableError
