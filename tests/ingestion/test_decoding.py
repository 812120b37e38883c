import pytest

import midas_es
from midas_es.ingestion.formats import decompression
from midas_es.ingestion.formats.decoding import decode_file
from midas_es.ingestion.mapping.config import load_column_map

HEADER = "customer_id,period_end,kwh,activity\n"
UNFORMATTED_RULES = '# Don’t ask “José”\nrule a when activity = "baker’s" then suspect  # está\n'
FORMATTED_RULES = '# Don’t ask “José”\nrule a\n  when activity = "baker’s"\n  then suspect  # está\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252", "cp850", "mac_roman"])
@pytest.mark.parametrize("text", ["Peluquería en Logroño", "Ligação clandestina no comércio"])
def test_tables_and_maps_decode_spanish_and_portuguese(read_texts, write_file, text, encoding):
    dataset = read_texts(f"{HEADER}A,2024-01-31,1,{text}\n".encode(encoding))
    assert dataset.customers.activity.tolist() == [text]
    column_map = load_column_map(write_file(f'kwh = "{text}"\n', "map.toml", encoding))
    assert column_map.get_table_headers("bills") == {"kwh": (text,)}


@pytest.mark.parametrize("text", ["baker’s", "“Joe” – first", "Perú", "BOGOTÁ", "1\xa0250", "5 €", "Nº"])
def test_decode_file_detects_windows_1252_in_short_text(text):
    assert decode_file(text.encode("cp1252")).text == text


@pytest.mark.parametrize("text", ["Ã©", "# coding: cp850\nañ", "\x1b[0m ñ", "ñ\0\0\0", "Счетчик", ""])
def test_decode_file_prefers_valid_utf8(text):
    assert decode_file(text.encode()).text == text


@pytest.mark.parametrize("chunk_bytes", [2**22, 50_000])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "cp850", "mac_roman"])
def test_read_dataset_detects_encoding_after_long_ascii_prefix(
    read_texts, monkeypatch, encoding, chunk_bytes
):
    monkeypatch.setattr(decompression, "CHUNK_BYTES", chunk_bytes)
    rows = "".join(f"A{index},2024-01-31,1,bar\n" for index in range(12_000))
    dataset = read_texts(f"{HEADER}{rows}Z,2024-01-31,1,Panadería y café\n".encode(encoding))
    assert dataset.customers.activity.iloc[-1] == "Panadería y café"


def test_read_dataset_decodes_mixed_utf8_and_windows_1252(read_texts):
    content = f"{HEADER}A,2024-01-31,1,Pensão\n".encode() + "B,2024-01-31,1,Panadería\n".encode("cp1252")
    assert read_texts(content).customers.activity.tolist() == ["Pensão", "Panadería"]


def test_read_dataset_keeps_code_page_despite_undefined_byte(read_texts):
    content = f"{HEADER}A,2024-01-31,1,Panadería y café\nB,2024-01-31,1,x".encode("cp1252") + b"\x9d\n"
    assert read_texts(content).customers.activity.tolist() == ["Panadería y café", "x\ufffd"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "bom"),
    [("cp1252", ""), ("mac_roman", "")]
    + [(encoding, bom) for encoding in ("utf-8", "utf-16-le", "utf-16-be") for bom in ("", "\ufeff")],
)
def test_fmt_keeps_encoding_bom_and_line_ends(write_file, encoding, bom, newline):
    path = write_file((bom + UNFORMATTED_RULES).replace("\n", newline).encode(encoding), "a.rules")
    assert midas_es.fmt([path]) == {path: True}
    assert path.read_bytes() == (bom + FORMATTED_RULES).replace("\n", newline).encode(encoding)
    assert midas_es.fmt([path]) == {path: False}


def test_fmt_keeps_the_bytes_of_a_misdetected_file(write_file):
    path = write_file("let a=1  # á\n# á\n", "a.rules", "cp850")  # 0xA0, a no-break space in Windows-1252
    midas_es.fmt([path])
    assert path.read_bytes() == "let a = 1  # á\n# á\n".encode("cp850")


@pytest.mark.parametrize(
    "content",
    [
        "# año\n".encode() + "let a=1 # año\n".encode("cp1252"),
        "\n".encode("utf-8-sig") + "let a=1 # año\n".encode("cp1252"),
        "# Panadería y café\nlet a=1 # x".encode("cp1252") + b"\x9d\n",
        "# one\nlet a=1".encode("utf-16") + b"\x00",
    ],
)
def test_fmt_rejects_undecodable_file_without_writing(write_file, content):
    path = write_file(content, "a.rules")
    with pytest.raises(midas_es.InputError, match=r"a\.rules, line 2 has the byte 0x"):
        midas_es.fmt([path])
    assert path.read_bytes() == content
