import pytest

from legato import InvalidRequestError
from legato.cli.text_input import decode_text


@pytest.mark.parametrize("size", [1, 2, 3, 100])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_text_is_the_same_however_it_was_saved_and_cut(mark, encoding, size):
    data = f"{mark}Café\r\n你好\r".encode(encoding)
    blocks = [data[start : start + size] for start in range(0, len(data), size)]
    assert "".join(decode_text(blocks, "it")) == "Café\n你好\n"


def test_other_encodings_are_refused_by_name():
    with pytest.raises(InvalidRequestError, match="the pipe is not UTF-8"):
        list(decode_text(["Café.".encode("latin-1")], "the pipe"))
