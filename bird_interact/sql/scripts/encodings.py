"""PostgreSQL's client encodings, under Python's names."""

import codecs
import re

from bird_interact.core.text import decode_file

_CODECS = {
    **dict.fromkeys(("utf8", "unicode", "sqlascii", "default"), "utf-8"),
    **{f"latin{number}": f"iso8859-{part}" for number, part in enumerate((1, 2, 3, 4, 9, 10, 13, 14, 15, 16), 1)},
    **{f"iso8859{part}": f"iso8859-{part}" for part in (*range(1, 11), 13, 14, 15, 16)},
    **{f"{name}{page}": f"cp{page}" for name in ("win", "windows") for page in (866, 874, *range(1250, 1259))},
    "koi8": "koi8-r",
    "koi8r": "koi8-r",
    "koi8u": "koi8-u",
    "sjis": "cp932",
    "shiftjis": "cp932",
    "uhc": "cp949",
    "eucjp": "euc-jp",
    "euckr": "euc-kr",
    "euccn": "gb2312",
    "gbk": "gbk",
    "gb18030": "gb18030",
    "big5": "big5",
}
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_UNDECODED = re.compile("[\udc80-\udcff]")


def codec_of(encoding: str) -> str:
    if codec := _CODECS.get(re.sub(r"[\W_]", "", encoding.lower())):
        return codec
    raise ValueError(f"the encoding {encoding} cannot be read; dump the database again with --encoding=UTF8")


def is_marked(raw: bytes) -> bool:
    """A byte order mark is the editor's word on how it saved the file, and outranks what the text declares."""
    return raw.startswith(_MARKS)


def decode_leniently(raw: bytes, codec: str) -> str:
    """Bytes that do not fit are kept, since a later line may declare their encoding. `check_decoded` finds them."""
    if is_marked(raw):
        return decode_file(raw)
    if b"\0" in raw:
        raise ValueError("it holds NUL bytes; if it is text, save it as UTF-8")
    return raw.decode(codec, "surrogateescape")


def check_decoded(text: str, codec: str, first_line: int, of: str = "") -> None:
    if not text.isascii() and (found := _UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        raise ValueError(
            f"line {line}{of} is not {codec.upper()}; save it so, or name its encoding with SET client_encoding"
        )
