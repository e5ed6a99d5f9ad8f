import base64
import csv
import io
import json
from urllib.parse import quote_plus

from roust_protocol.errors import quoted
from roust_protocol.hcl.budget import Budget
from roust_protocol.hcl.conversion import object_type
from roust_protocol.hcl.syntax import MAX_DEPTH
from roust_protocol.hcl.values import STRING, List, Value, as_number, as_string, composed

_ESCAPED_IN_JSON = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def base64encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def base64decode(text: str) -> str:
    return text_of(bytes_of_base64(text), "the decoded data")


def bytes_of_base64(text: str) -> bytes:
    letters = text.replace("\r", "").replace("\n", "")
    try:
        if len(letters) % 4 == 0 and not letters.endswith("==="):
            return base64.b64decode(letters, validate=True)
    except ValueError:
        pass
    raise ValueError(f"{quoted(text)} is not base64")


def text_of(data: bytes, subject: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise ValueError(f"{subject} is not UTF-8 text") from None


def urlencode(text: str) -> str:
    return quote_plus(text)


def jsonencode(value: Value) -> str:
    match value:
        case None:
            return "null"
        case str():
            return json.dumps(value, ensure_ascii=False).translate(_ESCAPED_IN_JSON)
        case list():
            return "[" + ",".join(map(jsonencode, value)) + "]"
        case dict():
            return (
                "{" + ",".join(f"{jsonencode(key)}:{jsonencode(value[key])}" for key in sorted(value)) + "}"
            )
    return as_string(value)


def jsondecode(text: str, *, budget: Budget) -> Value:
    budget.spend(text.count(","))
    try:
        document = composed(text.removeprefix("\ufeff"))
        value: Value = json.loads(
            document, parse_int=as_number, parse_float=as_number, parse_constant=as_number
        )
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep") from None
    return value


def csvdecode(text: str, *, budget: Budget) -> List:
    budget.spend(text.count(",") + text.count("\n"))
    lines = io.StringIO(text.removeprefix("\ufeff").replace("\r\n", "\n"), newline="\n")
    reader = csv.reader(lines, strict=True)
    try:
        rows = [(reader.line_num, row) for row in reader if row]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not CSV ({error})") from None
    if not rows or len(set(header := rows[0][1])) < len(header):
        raise ValueError("the first line must name each column, and none twice")
    for line, row in rows:
        if len(row) != len(header):
            raise ValueError(f"line {line} has {len(row)} field(s), and the first has {len(header)}")
    records: list[Value] = [dict(zip(header, row, strict=True)) for _, row in rows[1:]]
    return List(object_type(dict.fromkeys(header, STRING)), records)
