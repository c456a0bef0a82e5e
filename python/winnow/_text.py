"""Turns a file's bytes into text for the core. See base/text_decoder.hpp."""

import chardet

from winnow.errors import UsageError

# These are written in plain ASCII, so a UTF-8 file could be taken for one of them.
_LIKE_ASCII = ("utf-7", "hz", "iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext", "iso2022_kr")


def as_utf8(data: bytes) -> bytes:
    # Its one special character may stand at a file's very end, so all of it is examined.
    found = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True, exclude_encodings=_LIKE_ASCII)
    encoding = found["encoding"]
    if encoding is None:
        raise UsageError("is not text")
    try:
        return data.decode(encoding).encode()
    except UnicodeError:
        raise UsageError(f"is not {encoding} text") from None


# chardet's first call loads 26 MiB of models, and so does every thread that comes before it has ended.
as_utf8(b"import torch\n")
