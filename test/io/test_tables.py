import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragtrack_core import InputError
from ragtrack_core.io.tables import read_boxes


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "boxes.txt"

    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_boxes(path)

    return read


@given(
    st.lists(
        st.tuples(*[st.integers(-400, 4000).map(lambda n: n / 4)] * 4) | st.just((np.nan,) * 4), min_size=1, max_size=6
    ),
    st.sampled_from([",", ", ", "\t", ";", " ", "   "]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "x y w h", "X Y Width Height"]),
    st.sampled_from(["", "\ufeff", "Boxes of run 3\n\n", "# a comment\n"]),
    st.booleans(),
)
def test_files_as_people_save_them_read_the_same(read, rows, separator, end, header, opening, decimal_comma):
    lines = [separator.join(header.split()), *(separator.join(map(str, row)) for row in rows)]
    text = end.join(lines).replace(".", "," if decimal_comma and separator in ";\t" else ".")
    np.testing.assert_array_equal(read(opening + text), rows)


def test_columns_corners_and_sparse_frames(read):
    for text in (
        "h,w,y,x\n4,3,2,1",
        "x1,y1,x2,y2\n1,2,4,6",
        "1 2 4 2 4 6 1 6",
        "cx,cy,w,h\n2.5,4,3,4",
        '"1","2","3","4",',
    ):
        np.testing.assert_array_equal(read(text), [[1, 2, 3, 4]])
    np.testing.assert_array_equal(
        read("frame,x,y,w,h\n0,1,2,3,4\n2,5,6,7,8"), [[1, 2, 3, 4], [np.nan] * 4, [5, 6, 7, 8]]
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("1,2,3,4\n1,2,3", "line 2"),
        ("1,2,3,4\n1,2,x,4", "line 2"),
        ("1,2,3o,4\n1,2,3,4", "line 1"),
        ("0,1,2,3,4", "5 columns"),
        ('"1,200",2,3,4', "ambiguous"),
        ("1.200;2,5;3;4", "ambiguous"),
        ("frame,x,y,w,h\n1,1,2,3,4\n2,1,2,3,4", "from 1"),
        ("frame,x,y,w,h\n1e12,1,2,3,4", "whole numbers"),
    ],
)
def test_an_unclear_file_names_the_cause(read, text, cause):
    with pytest.raises(InputError, match=f"boxes.txt.*{cause}"):
        read(text)


def test_notes_units_and_spreadsheet_errors_shift_no_frame(read):
    boxes = read("x,y,w,h,note\npx,px,px,px,-\n#DIV/0!,2,3,4,check\n5,6,7,8,fine")
    np.testing.assert_array_equal(boxes, [[np.nan, 2, 3, 4], [5, 6, 7, 8]])


def test_another_encoding_is_named(read):
    with pytest.raises(InputError, match="UTF-8"):
        read("1,2,3,4", "utf-16")
