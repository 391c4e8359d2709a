import io

from stuart.cli.output import ProgressView, print_diff, say
from stuart.events import Notice, Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_users_text_is_never_markup_and_never_drives_a_terminal():
    say("[red]{{ x }}\x1b]0;title\x07\rgone\r\n", terminal := Terminal())
    assert terminal.getvalue() == "[red]{{ x }}\\x1b]0;title\\x07\\rgone\n"


def test_text_that_the_stream_cannot_encode_is_escaped():
    say("é \udcff", stream := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert stream.buffer.getvalue() == b"\\xe9 \\udcff\n"


def test_a_diff_is_coloured_only_on_a_terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    for stream, expected in ((Terminal(), "\x1b[32m+a\x1b[0m\n"), (io.StringIO(), "+a\n")):
        print_diff("+a\n", stream)
        assert stream.getvalue() == expected


def test_piped_progress_has_notices_and_no_bar(capsys):
    view = ProgressView()
    view(Progress("Splitting", 1, 100))
    view(Notice("Left out"))
    assert capsys.readouterr() == ("", "Left out\n")
