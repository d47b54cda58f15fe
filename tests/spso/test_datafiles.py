import numpy as np
import pytest

import spso
from spso.spec import limits

T, Y = [0.5, 1200.0, 3.0], [-0.25, 0.002, 7.0]
PLAIN = "t,y\n0.5,-0.25\n1200,0.002\n3,7\n"


@pytest.fixture(scope="module")
def fit():
    def misfit(x, t, y, gain):
        return gain * np.sum((x[0] * t - y) ** 2)

    return spso.Problem(misfit, [(0, 1)], data={"t": np.arange(3), "y": np.ones(3), "gain": 1})


@pytest.fixture
def read(tmp_path, fit):
    def read(content, problem=fit, **options):
        path = tmp_path / "mesure é.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return {
            name: each.tolist() for name, each in spso.read_data(path, problem, **options).items()
        }

    return read


FORMS = {
    "plain": PLAIN,
    "excel": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "old mac": PLAIN.replace("\n", "\r"),
    "german": "Größe;t (µs);Y [V]\nä;0,5;-0,25\nö;1.200;2,0E-03\nü;3;7\n;;\n".encode("cp1252"),
    "quoted commas": 't,y\n"0,5","-0,25"\n"1 200","0,002"\n3,7\n',
    "thousands": 't,y\n0.5,\N{MINUS SIGN}0.25\n"1,200",2e-3\n+3.,7\n',
    "instrument": "Model,X1\nt,auto\ny vs t\n\ny,t,\nV,s,\n-0.25,0.5,\n0.002,1200,\n7,3,\n",
    "savetxt": "# t y\n5e-01 -2.5e-01\n# a pause\n1.2e+03 2e-03\n3 7\n",
    "aligned": "    t      y\n  0.5  -0.25\n 1200   .002\n    3      7\n",
    "nist": "Data:  1 Response (y)\n\nData:  y  t\n  -.25E0  .5E0\n  2E-3  1200E0\n  7E0  3E0\n",
    "fortran": " t (s)   y [V]\n 5.0D-01 -2.5D-01\n 1.2D+03  2.0D-03\n 3.0D+00  7.0D+00\n",
    "labels": "run,t,y\n#1,0.5,-0.25\n# run 2, at 3 K\n%2,1200,0.002\nlast,3,7\n",
    "commented out": "t,y\n0.5,-0.25\n#1,99\n% 2,99\n1200,0.002\n3,7\n",
    "settings": "t,y,Start,Step,\nIndex,Volt,-1e-3,1e-6\n0.5,-0.25,\n1200,0.002,\n3,7,\n",
    "indexed": ',t, y,note\n0,0.5, -0.25,"a, b"\n1,1200, 0.002,"two\nlines"\n\n2,3, 7\n\0\0',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_numbers(read, form):
    assert read(FORMS[form]) == {"t": T, "y": Y}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\nt,y\n1,2\n2,\n3,4\n", r"row 4, column 2 \(y\) is empty"),
        ("t,y\n1,2\n2\n", r"row 3, column 2 \(y\) is empty"),
        ("t,y\n1,2\n2,n/a\n", r"row 3, column 2 \(y\) is 'n/a', not a number"),
        ("t,y\nNaN,NaN\n2,3\n", r"row 2, column 1 \(t\) is 'NaN'"),
        ("t,y\n1,2\n#DIV/0!,3\n", r"row 3, column 1 \(t\) is '#DIV/0!'"),
        ("t,y\n1,2\n2,3\nt,y\n1,2\n", r"row 4, column 1 \(t\) is 't'"),
        ("t;y\n1,5;2,5\n2.5;3\n", r"row 3, column 1 \(t\) is '2.5', not .* comma"),
        ("t;y\n1;1.250\n2;2.500\n", "may be 1.25 or 1250; give --decimal"),
        ('t,y\n1,"1,250"\n2,3\n', "may be 1250 or 1.25; give --decimal"),
        ("t,y\n1,5,2,5\n", "row 2 has 4 cells, but the header has 2"),
        ("t in seconds y\n1 2\n", "row 2 has 2 cells, but the header has 4; .* without spaces"),
        ('t,y,note\n1,2,"open\n2,3,b\n3,4,c\n', "row 2 opens a quotation"),
        ("n,t,y\n1,1,2\n2,2,3\nTotal,3,5\n", "row 4 is a summary"),
        ("t,y (V),y (A)\n1,2,3\n2,3,4\n", r"it matches 'y \(V\)', 'y \(A\)'; keep one"),
        ("time,y\n1,2\n2,3\n3,4\n", '--columns "t=time"'),
        ("V,I\n1,2\n", "its columns are 'V', 'I', but the objective takes t, y, gain"),
        ("1,2\n3,4\n", "no line names its columns"),
        ("t,y,gain\n1,2,3\n2,3,4\n", "'gain' takes one row"),
        ("y\n1\n2\n", "combined row by row"),
        ("t,y\n1,1e99\n2,3\n", "outside float32's range"),
        ("t,y\n" + "1,2\n" * 300, "room for 256"),
        ("t,y\n" + "1,2\n" * (limits.ROWS + 1), f"more than {limits.ROWS:,} rows"),
        ("t\t\ty\tz\n1.0000001\t2\t9\n", "row 2 has 3 cells, but the header has 4"),
        ("t\t\ty\tz\n1\t\t2\t9\n1.0000001\t4\t9\n", "row 3 has 3 cells"),
        ("t,y\n1,2\n3,1\0\0007\n", "row 3 holds zero bytes"),
        ("t,y\n1,2\n\0\0\n3,4\n", "row 3 holds zero bytes"),
        ("t,y\n1,2\n3,1\0\0", "row 3 holds zero bytes"),
        ("t,y\n0,OVLD\n1,2\n", r"row 2, column 2 \(y\) is 'OVLD'"),
        ("run,t,y\na,1,2\n#2,2,?\nb,3,4\n", r"row 3, column 3 \(y\) is '\?'"),
        ("run,t,y\n1,1,2\n#2,2,3\n", "row 3 may be a comment or data"),
        ("run,t,y\na,1,2\n# b,2,3\n", "row 3 may be a comment or data"),
        ("t,y\n", "no numbers below"),
        ("", "empty"),
        (bytes(range(256)), "mesure"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_doubtful_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(spso.Error, match=message):
        read(content)


BODY = "0.5,-0.25\n1200,0.002\n3,7\n"
NUMBERED = {
    "no header": (BODY, {"t": 1, "y": 2}, {}),
    "as the command line gives them": (BODY, {"t": "1", "y": "2"}, {}),
    "a preamble": ("Points,3\nTime,CH1\ns,V\n" + BODY, {"t": 1, "y": 2}, {}),
    "a setting right above": ("Points,3\n" + BODY, {"t": 1, "y": 2}, {"skip": 1}),
    "twins": ("Time (s),U,U\n0.5,9,-0.25\n1200,9,0.002\n3,9,7\n", {"t": "Time", "y": 3}, {}),
    "settings beside": ("N,3,,0.5,-0.25,\nIn,CH1,,1200,0.002,\n,,,3,7,\n", {"t": 4, "y": 5}, {}),
    "time stamps": ("9:00:02;0,5;-0,25\n9:00:03;1200;0,002\n9:00:04;3;7\n", {"t": 2, "y": 3}, {}),
    "blanks": ("# made today\n -0.25   0.5\n 0.002  1200\n     7     3\n", {"t": 2, "y": 1}, {}),
    "commas": ("0,5 -0,25\n1200 0,002\n3,0 7,0\n", {"t": 1, "y": 2}, {"decimal": "comma"}),
    "a heading too large to count": ("t,400\n" + BODY, {"y": "400"}, {}),
}


@pytest.mark.parametrize("form", NUMBERED)
def test_columns_can_be_chosen_by_number(read, form):
    content, columns, options = NUMBERED[form]
    assert read(content, columns=columns, **options) == {"t": T, "y": Y}


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("0,n/a\n" + BODY, {"t": 1, "y": 2}, "row 1 is only partly numbers"),
        ("NaN,NaN\n" + BODY, {"t": 1, "y": 2}, "row 1 is only partly numbers"),
        ("Points,3\n" + BODY, {"t": 1, "y": 2}, "--skip 1"),
        (BODY + "t,y\n" + BODY, {"t": 1, "y": 2}, "row 4, column 1"),
        (BODY, {"t": "0.5", "y": "-0.25"}, "no line names its columns"),
        (BODY, {"t": 1, "y": 3}, "nothing is named '3'; it has '1', '2'"),
        (BODY, {"t": 0, "y": 1}, "nothing is named '0'"),
        (BODY, {"y": 2}, '--columns "t=1"'),
        ("t,0,1,2\n1,2,3,4\n2,3,4,5\n", {"y": "2"}, "both a heading and a column's number"),
    ],
)
def test_a_number_that_is_in_doubt_is_refused(read, content, columns, message):
    with pytest.raises(spso.Error, match=message):
        read(content, columns=columns)


def test_options_settle_what_is_in_doubt(read):
    content, told = "time;y;gain\ns;V;-\n1;1.250;4\n2;2.500;\n", []
    found = read(content, columns={"t": "time"}, decimal="point", tell=told.append)
    assert found == {"t": [1, 2], "y": [1.25, 2.5], "gain": 4}
    assert told == ["t from 'time' (2 values), y (2 values), gain (4.0); row 2 is taken for units"]
    assert read(content, columns={"t": "time"}, decimal="comma")["y"] == [1250, 2500]
    with pytest.raises(spso.Error, match="nothing is named 'seconds'"):
        read(PLAIN, columns={"gain": "seconds"})


def test_one_column_may_have_decimal_commas(read):
    assert read("y\n1,5\n2,25\n3\n") == {"y": [1.5, 2.25, 3]}


def test_names_that_differ_in_case_keep_their_own_columns(read):
    problem = spso.Problem(
        lambda x, t, T: np.sum(x[0] * t - T), [(0, 1)], data={"t": [1, 2], "T": [3, 4]}
    )
    assert read("T (K),t (s)\n300,1\n310,2\n", problem) == {"t": [1, 2], "T": [300, 310]}
    with pytest.raises(spso.Error, match="combined row by row"):
        read("T\n1\n2\n3\n", problem)


def test_numbered_columns_make_a_matrix(read):
    data = {"A": np.ones((20, 2)), "b": np.ones(20)}
    problem = spso.Problem(lambda x, A, b: np.sum((A @ x - b) ** 2), [(0, 1)] * 2, data=data)
    assert read("A_2,b,A_1\n1,2,3\n4,5,6\n", problem) == {"A": [[3, 1], [6, 4]], "b": [2, 5]}
    by_number = read("1,2,3\n4,5,6\n", problem, columns={"b": 1, "A": 2})
    assert by_number == {"A": [[2, 3], [5, 6]], "b": [1, 4]}
    with pytest.raises(spso.Error, match=r"name them A\[0\] to A\[1\]"):
        read("A,b\n1,2\n4,5\n", problem)


def test_a_length_that_is_a_constant_cannot_change(read):
    problem = spso.Problem(lambda x, y: np.sum(x[0] - y[::2]), [(0, 1)], data={"y": [1, 2, 3]})
    with pytest.raises(spso.Error, match=r"takes its elements one by one|depends on that number"):
        read("y\n1\n2\n", problem)


def test_an_archive_is_matched_by_name_and_never_unpickled(tmp_path, fit):
    path = tmp_path / "d.npz"
    np.savez(path, Y=Y, t=T, gain=2, comment="text")
    found = spso.read_data(path, fit)
    assert {name: each.tolist() for name, each in found.items()} == {"t": T, "y": Y, "gain": 2}
    for arrays, message in [
        ({"arr_0": T}, "its arrays are 'arr_0'"),
        ({"t": T, "y": np.array([{}] * 3)}, "not arrays of numbers"),
        ({"t": T, "y": ["a", "b", "c"]}, "must be real numbers"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(spso.Error, match=message):
            spso.read_data(path, fit)
    path.write_text(PLAIN)
    with pytest.raises(spso.Error, match="damaged"):
        spso.read_data(path, fit)
