import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragtrack_core import InputError
from ragtrack_core.io.labels.boxes import read_boxes
from ragtrack_core.io.labels.tracks import Length


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "boxes.txt"

    def read(text, encoding="utf-8", frames=None):
        path.write_bytes(text.encode(encoding))
        return read_boxes(path, Length(frames))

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
        ("a,b,c,d\n1,2,3,4", "does not say where the box is"),
        ("x (%),y (%),w (%),h (%)\n1,2,3,4", "does not say where the box is"),
        ("x,y,w,h,x\n1,2,3,4,5", "2 columns named"),
        ("x1,y1,x2,y2\n9,9,3,4", "line 2: the second corner"),
        ("x,y,w,h\nabsent,absent,absent,absent\n1,2,3,4", "line 2"),
        ("x,y,w,h\n1,2,3,4\n,,,\n1,2,3,4", "line 3: this empty row"),
        ("frame,x,y,w,h\n0,1,2,3,4\n,1,2,3,4", "line 3"),
        ("frame,x,y,w,h\n0,1,2,3,4\n0,5,6,7,8", "frame 0 has 2 boxes"),
        ("bild,x,y,w,h\n0,1,2,3,4\n10,1,2,3,4", "'bild'"),
        ("time,x,y,w,h\n0.0,1,2,3,4\n0.5,1,2,3,4", "'time'"),
        ("note,x,y,w,h\ncar, 5,1,2,3,4", "line 2: 6 values"),
        ('x,y,w,h,note\n1,2,3,4,"a\n1,2,3,4,b\n1,2,3,4,c"', "line 2: a quotation mark"),
        ("1,1,5,5,9,9,1,1\n2,1,5,5,9,9,1,1", "8 columns of unclear meaning"),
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


@pytest.mark.parametrize(
    "text",
    [
        "x,y,w,h\n,,,\n1,2,3,4\n,,,\n5,6,7,8\n",
        "x\ty\tw\th\n\t\t\t\n1\t2\t3\t4\n\t\t\t\n5\t6\t7\t8\n",
        "\n1,2,3,4\n\n5,6,7,8\n",
        "Frame No.;x;y;w;h\n0;;;;\n;;;;\n1;1;2;3;4\n3;5;6;7;8",
        "frame_idx\tx\ty\tw\th\n0\t\t\t\t\n1\t1\t2\t3\t4\n3\t5\t6\t7\t8",
        ",x,y,w,h\n0,,,,\n1,1,2,3,4\n2,,,,\n3,5,6,7,8",
        'note,x,y,w,h\n#1; dark,,,,\n"a, b|c",1,2,3,4\n"two\nlines",,,,\n,5,6,7,8',
        "frame,x,y,w,h,note\n3,5,6,7,8,slow; then 1 2 3 4, fast\n1,1,2,3,4",
    ],
)
def test_no_box_moves_to_another_frame(read, text):
    np.testing.assert_array_equal(read(text, frames=4), [[np.nan] * 4, [1, 2, 3, 4], [np.nan] * 4, [5, 6, 7, 8]])


def test_empty_rows_are_only_spaces_when_every_frame_has_a_box(read):
    np.testing.assert_array_equal(
        read("x,y,w,h\n-,-,-,-\n1,2,3,4\n,,,\n\n5,6,7,8\n,,,", frames=2), [[1, 2, 3, 4], [5, 6, 7, 8]]
    )


@pytest.mark.parametrize(
    "text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\n0.jpg,640,480,crate,10,20,40,60",
        "frame,id,x1,y1,x2,y2,conf,cls\n0,1,10,20,40,60,1,0",
        "frame,xtl,ytl,xbr,ybr,outside,occluded,keyframe\n0,10,20,40,60,0,0,1",
        "x0,y0,x1,y1\n10,20,40,60",
        "# left top right bottom\n10,20,40,60",
        "# ymin xmin ymax xmax\n20 10 60 40",
        "x_center,y_center,width,height\n25,40,30,40",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,width,height\ncar,10,20,30,40,640,480",
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n1,1,10,20,30,40,1,-1,-1,-1",
        "X [px],Y [px],Width (px),Height (px)\n10,20,30,40",
    ],
)
def test_a_header_means_what_it_says(read, text):
    np.testing.assert_array_equal(read(text), [[10, 20, 30, 40]])
