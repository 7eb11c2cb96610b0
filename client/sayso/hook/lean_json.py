"""The C core of `json`, without the package around it, which imports `re` and compiles six patterns."""

# mypy: ignore-errors

from _json import encode_basestring, encode_basestring_ascii, make_encoder, make_scanner


class _Decoding:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def loads(text):
    try:
        document = (text if isinstance(text, str) else text.decode()).strip(" \t\n\r")
        value, end = make_scanner(_Decoding)(document, 0)
        if end == len(document):
            return value
    except Exception:
        pass
    import json  # It knows other encodings, and words the errors.

    return json.loads(text)


def load(file):
    return loads(file.read())


class JSONEncoder:
    def __init__(self, *, ensure_ascii=True, separators=(", ", ": "), sort_keys=False, check_circular=False):
        strings = encode_basestring_ascii if ensure_ascii else encode_basestring
        self._parts = make_encoder(None, _refuse, strings, None, separators[1], separators[0], sort_keys, False, True)

    def encode(self, value):
        return "".join(self._parts(value, 0))


def dumps(value, **options):
    return JSONEncoder(**options).encode(value)


def _refuse(value):
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
