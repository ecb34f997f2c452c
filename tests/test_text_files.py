import pytest

from inspector.text_files import EncodingError, decode_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# Statistical detectors misread each of these in at least one of the encodings.
SHORT_TEXTS = ["1", "# coding: latin-1\nA=é", '{"a":"~{<:~}"}', '{"a":"\x1b[0m"}', '"Ã©"']


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_short_texts_come_back_unchanged(encoding):
    assert [decode_text(text.encode(encoding)) for text in SHORT_TEXTS] == SHORT_TEXTS


def test_an_older_encoding_is_refused_with_its_line():
    with pytest.raises(EncodingError, match="line 2 is not UTF-8 text"):
        decode_text("USER=ada\nPASSWORD=pässword\n".encode("cp1252"))
