import codecs

import pytest

from evaluator.text import decode

TEXT = "name: café ✓\r\nb\rc\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "with a byte order mark"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_encoding_gives_the_same_text(encoding, mark):
    assert decode((mark + TEXT).encode(encoding)) == "name: café ✓\nb\nc\n"


def test_an_empty_file_is_empty_text():
    assert decode(b"") == decode(codecs.BOM_UTF16_LE) == decode(codecs.BOM_UTF8) == ""


def test_a_legacy_code_page_is_never_guessed():
    with pytest.raises(UnicodeDecodeError):
        decode("café".encode("cp1252"))
    assert decode("café".encode("cp1252"), errors="replace") == "caf\ufffd"
