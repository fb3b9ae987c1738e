import signal
import subprocess
import sys

import pytest

import tetherfit as tt
from tetherfit.core.output import replacing

SIGNALED_WRITER = """
import signal, sys
from pathlib import Path
from tetherfit.core.output import replacing

with replacing(Path("out.csv")) as first, replacing(Path("report.html")) as second:
    first.write_text("partial")
    second.write_text("partial")
    signal.raise_signal(int(sys.argv[1]))
"""


def test_replacing_read_only_file_raises_and_keeps_it(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("kept")
    path.chmod(0o444)
    with pytest.raises(tt.InputError, match="is read-only"), replacing(path) as draft:
        draft.write_text("new")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["kept"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_replacing_on_signal_leaves_no_temporary_file(tmp_path, name):
    number = signal.Signals[name]
    (tmp_path / "out.csv").write_text("kept")
    reset_signals = (
        "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); "
        "signal.signal(signal.SIGINT, signal.default_int_handler)"
    )
    command = [sys.executable, "-c", reset_signals + SIGNALED_WRITER, str(number.value)]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert process.returncode == -number
    assert [each.read_text() for each in tmp_path.iterdir()] == ["kept"]


def test_replacing_restores_signal_handler(tmp_path):
    handler = signal.getsignal(signal.SIGTERM)
    with replacing(tmp_path / "out.csv") as draft:
        draft.write_text("new")
    assert signal.getsignal(signal.SIGTERM) is handler
    assert [each.read_text() for each in tmp_path.iterdir()] == ["new"]
