"""The JSON schemas of pydantic's field types. Needs `pip install "pydantic[email]"`.

python pydantic_types.py          writes fixtures/pydantic.json
python pydantic_types.py SAMPLES  validates a JSON file of { type's name: [JSON text, ...] } with pydantic
"""

import collections
import datetime as dt
import decimal
import enum
import fractions
import ipaddress as ip
import json
import pathlib
import re
import sys
import uuid
import zoneinfo
from typing import Annotated, Any, Literal, NamedTuple

import pydantic as p
from typing_extensions import TypedDict


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"
    BLUE = "blue"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Point(NamedTuple):
    x: int
    y: int


class Movie(TypedDict, total=False):
    title: str
    year: int


class Tree(p.BaseModel):
    children: list["Tree"] = []


class Cat(p.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = 9


class Dog(p.BaseModel):
    kind: Literal["dog", "puppy"] = "dog"
    barks: bool = True


class Fish(p.BaseModel):
    kind: Literal["fish"]


class Kitten(p.BaseModel):
    kind: Literal["cat"] = "cat"
    age: Literal["young"] = "young"


class OldCat(p.BaseModel):
    kind: Literal["cat"] = "cat"
    age: Literal["old"] = "old"


def field(base, **rules):
    return Annotated[base, p.Field(**rules)]


def named(module, names):
    return {name: getattr(module, name) for name in names.split()}


BY_KIND = p.Discriminator(lambda value: value.get("kind"))

TYPES = {
    **{kind.__name__: kind for kind in (str, int, float, bool, bytes, complex, list, dict, set, tuple)},
    **named(dt, "date time datetime timedelta"),
    **named(ip, "IPv4Address IPv6Address IPv4Network IPv6Network IPv4Interface IPv6Interface"),
    **named(p, "PositiveInt NegativeInt NonNegativeFloat FiniteFloat StrictStr ByteSize JsonValue"),
    **named(
        p, "PastDate FutureDatetime AwareDatetime NaiveDatetime UUID1 UUID3 UUID4 UUID5 UUID6 UUID7 UUID8"
    ),
    **named(p, "AnyUrl HttpUrl FileUrl WebsocketUrl PostgresDsn RedisDsn EmailStr NameEmail"),
    **named(p, "IPvAnyAddress IPvAnyNetwork IPvAnyInterface SecretStr SecretBytes Base64Str Base64UrlStr"),
    **named(p, "FilePath DirectoryPath NewPath ImportString"),
    "Any": Any,
    "Decimal": decimal.Decimal,
    "Fraction": fractions.Fraction,
    "Path": pathlib.Path,
    "Pattern": re.Pattern,
    "UUID": uuid.UUID,
    "ZoneInfo": zoneinfo.ZoneInfo,
    "Json": p.Json[list[int]],
    "Enum": Colour,
    "IntEnum": Level,
    "Literal": Literal["a", 1, None],
    "optional": int | None,
    "union": int | str | list[str],
    "NamedTuple": Point,
    "TypedDict": Movie,
    "recursive model": Tree,
    "pair": tuple[int, str],
    "deque": collections.deque[int],
    "Counter": collections.Counter[str],
    "short list": field(list[int], min_length=1, max_length=3),
    "set of str": set[str],
    "frozenset of int": frozenset[int],
    "set of Enum": set[Colour],
    "set of Literal": field(set[Literal["a", "b", 3]], min_length=2),
    "set of digits": set[field(int, ge=0, le=9)],
    "dict by Enum": dict[Colour, int],
    "dict by int": dict[int, str],
    "dict by pattern": dict[field(str, pattern=r"^[a-z]{2}$"), int],
    "dict, not empty": field(dict[str, int], min_length=1),
    "dict of at most 2": field(dict[str, int], max_length=2),
    "dict of at least 2": field(dict[str, int], min_length=2),
    "cents": field(float, multiple_of=0.01, ge=0, le=1000),
    "quarters": field(float, multiple_of=0.25, gt=-5, lt=5),
    "fives": field(int, multiple_of=5),
    "thousands": field(int, multiple_of=1000),
    "kibibytes": field(int, multiple_of=1024),
    "money": field(decimal.Decimal, max_digits=5, decimal_places=2),
    "positive Decimal": field(decimal.Decimal, gt=0),
    "date in a range": field(dt.date, ge=dt.date(2000, 1, 1)),
    "bound after a validator": Annotated[int, p.AfterValidator(abs), p.Field(gt=0, le=9)],
    "short str": field(str, min_length=1, max_length=5),
    "short bytes": field(bytes, max_length=5),
    "annotated": field(int, title="A", description="B", examples=[1]),
    "phone pattern": field(str, pattern=r"^\d{3}\-\d{4}$"),
    "named group pattern": field(str, pattern=r"\A(?P<year>\d{4})\_\ \#\z"),
    "caseless pattern": field(str, pattern=r"(?i)^[a-f]{2}x$"),
    "POSIX class pattern": field(str, pattern=r"^[[:alpha:]]{2}\p{Greek}$"),
    "word boundary pattern": field(str, pattern=r"\bcat\b"),
    "tagged union": field(Fish | Cat, discriminator="kind"),
    "tagged union with defaults": field(Cat | Dog, discriminator="kind"),
    "nested tagged union": field(field(Kitten | OldCat, discriminator="age") | Dog, discriminator="kind"),
    "union tagged by a function": Annotated[
        Annotated[Cat, p.Tag("cat")] | Annotated[Fish, p.Tag("fish")], BY_KIND
    ],
}


def write_schemas():
    lines = [
        f"{json.dumps(name)}: {json.dumps(p.TypeAdapter(kind).json_schema())}" for name, kind in TYPES.items()
    ]
    (pathlib.Path(__file__).parent / "fixtures/pydantic.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def validate(samples):
    for name, texts in samples.items():
        adapter = p.TypeAdapter(TYPES[name])
        faults = []
        for text in texts:
            try:
                adapter.validate_json(text)
            except p.ValidationError as error:
                faults.append(f"{text[:60]!r}: {error.errors()[0]['msg']}")
        if faults:
            print(f"{name}: {len(faults)} of {len(texts)} are invalid, such as {faults[0]}")


if len(sys.argv) > 1:
    validate(json.loads(pathlib.Path(sys.argv[1]).read_text()))
else:
    write_schemas()
