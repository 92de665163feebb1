"""What differs on Windows, as far as another system can show it."""

import io
import socket
import sys

import pytest

from secondguess import UserError, addresses, cli


def test_redirected_output_keeps_its_letters(monkeypatch):
    out, err = (io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True) for _ in range(2))
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    with monkeypatch.context() as windows:
        for name, value in (("platform", "win32"), ("stdout", out), ("stderr", err)):
            windows.setattr(sys, name, value)
        cli._set_up_output()
    for stream in (out, err):
        stream.write("łığ日本")
        assert stream.buffer.getvalue().decode() == "łığ日本"


@pytest.mark.parametrize(("code", "reason"), [(10048, "Only one usage is permitted"), (11001, "no such host")])
def test_winsocks_errors_are_put_in_words(monkeypatch, code, reason):
    def refuse(*_, **__):
        raise OSError(code, "Only one usage is permitted (while attempting to bind on address ('here', 80))")

    monkeypatch.setattr(socket, "create_server", refuse)
    monkeypatch.setattr(socket, "EAI_NONAME", 11001)
    with pytest.raises(UserError, match=f"port 80: {reason}. Pass"):
        addresses.listen("here", [80])
