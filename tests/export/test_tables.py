import csv
import io

from inspector.export.csv_tables import to_csv


def cells(rows):
    data = to_csv(rows)
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_any_text_comes_back_and_every_column_is_kept():
    rows = [{"name": '顾客; "Ж",\r\nx', "n": -1.5}, {"name": None, "path": ["a", {"b": "é"}]}]
    assert cells(rows) == [["name", "n", "path"], ['顾客; "Ж",\r\nx', "-1.5", ""], ["", "", '["a", {"b": "é"}]']]


def test_no_text_is_a_formula():
    texts = ["=1+1", "+1", "-A1", "@SUM(A1)", "\t=1", "  =1", "＝1"]
    assert cells([{"=head": text} for text in texts]) == [[f"'{text}"] for text in ["=head", *texts]]
