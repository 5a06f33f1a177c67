"""The forms of text that programs check, and a stand-in for each. Only form and length remain.

Made-up hosts end in `.zz` and addresses are in reserved ranges, so a replay reaches nobody.
"""

import base64
import re
import uuid
from collections.abc import Callable
from datetime import date

from toolcar.recording.record.redaction.noise import DIGITS, HEX, spell

# Takes the real text, and noise that is at least EXTRA_NOISE bytes longer.
Maker = Callable[[str, bytes], str]
EXTRA_NOISE = 40


def letters(text: str, noise: bytes) -> str:
    return spell(noise[: len(text)])


def _digits(text: str, noise: bytes) -> str:
    """For a text that is all numbers and signs: other digits, and no leading zero."""
    fresh = iter(spell(noise, DIGITS))
    return re.sub(r"(?<![0-9])0", "1", re.sub(r"[0-9]", lambda _: next(fresh), text))


def _hex(text: str, noise: bytes) -> str:
    return spell(noise[: len(text)], HEX)


def _uuid(text: str, noise: bytes) -> str:
    x = noise[:16].hex()
    version = text[14] if len(text) == 36 and text[14] in "12345678" else "4"
    return f"{x[:8]}-{x[8:12]}-{version}{x[13:16]}-{'89ab'[noise[16] % 4]}{x[17:20]}-{x[20:]}"


def _bare_uuid(text: str, noise: bytes) -> str:
    return _uuid(str(uuid.UUID(text)), noise).replace("-", "")


def _date(text: str, noise: bytes) -> str:
    # Rules ask whether a time has passed.
    year = (1995 if text[:10] <= date.today().isoformat() else 2070) + noise[0] % 28
    return f"{year}-{noise[1] % 12 + 1:02}-{noise[2] % 28 + 1:02}"


def _time(text: str, noise: bytes) -> str:
    found = re.search(r"\d\d:\d\d(:\d\d)?(\.\d+)?(?:([Zz])|([+-][\d:]*))?", text)
    seconds, fraction, utc, offset = found.groups("") if found else (":00", "", "Z", "")
    clock = f"{noise[3] % 24:02}:{noise[4] % 60:02}" + (seconds and f":{noise[5] % 60:02}")
    zone = "Z" if utc else re.sub(r"\d", "0", offset).replace("-", "+")
    return clock + _digits(fraction, noise[6:]) + zone


def _date_time(text: str, noise: bytes) -> str:
    return _date(text, noise) + (" " if text[10:11] == " " else "T") + _time(text[10:], noise)


def _host(size: int, noise: bytes) -> str:
    name = spell(noise[: max(1, size - 3)])
    return re.sub(r"(.{40}).(?=.)", r"\1.", name) + ".zz"


def _email(text: str, noise: bytes) -> str:
    local = min(max(1, (len(text) - 4) // 2), 60)
    return f"{spell(noise[:local])}@{_host(len(text) - local - 1, noise[local:])}"


def _uri(text: str, noise: bytes) -> str:
    scheme = "http://" if text.startswith("http:") else "https://"
    start = scheme + _host(min(len(text) - len(scheme), 16), noise)
    return (f"{start}/{spell(noise[16:])}")[: max(len(text), len(start))]


def _ipv4(text: str, noise: bytes) -> str:
    octets, spare = [240 + noise[0] % 15], len(text) - len("240.1.1.1")
    for byte in noise[1:4]:
        longer = min(max(spare, 0), 2)
        octets.append(10**longer + byte % (9, 90, 155)[longer])
        spare -= longer
    return ".".join(map(str, octets))


def _network(text: str, noise: bytes) -> str:
    """With no host bits set."""
    short = (net for net in ("0.0.0.0/8", "0.0.0.0/16", "240.0.0.0/8") if len(net) == len(text))
    return next(short, f"{_ipv4(text[:-3], noise)}/32")


def _ipv6(text: str, noise: bytes) -> str:
    groups = re.findall("....", noise[:12].hex())
    if len(text) > 34:
        return ":".join(["2001", "0db8", *groups])
    return f"2001:db8::{':'.join(groups)}"[: max(len(text), 11)].rstrip(":")


def _base64(text: str, noise: bytes) -> str:
    return base64.b64encode(noise[: len(text.rstrip("=")) * 3 // 4]).decode()


_DATE = r"\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:[Zz]|[+-]\d\d(?::?\d\d)?)?"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_HOST = r"(?:[A-Za-z0-9-]++\.)++[A-Za-z]{2,}"
_X = "[0-9A-Fa-f]"
# By the name of the JSON Schema format, where there is one. The first that fits is the text's.
_FORMS: dict[str, tuple[str, Maker]] = {
    "uuid": (rf"{_X}{{8}}(?:-{_X}{{4}}){{3}}-{_X}{{12}}", _uuid),
    "bare-uuid": (rf"{_X}{{12}}[1-8]{_X}{{3}}[89ABab]{_X}{{15}}", _bare_uuid),
    "date": (_DATE, _date),
    "date-time": (rf"{_DATE}[Tt ]{_TIME}", _date_time),
    "time": (_TIME, _time),
    "ipv4": (rf"(?:{_OCTET}\.){{3}}{_OCTET}", _ipv4),
    "ipv4network": (rf"(?:{_OCTET}\.){{3}}{_OCTET}/(?:3[0-2]|[12]?\d)", _network),
    "ipv6": (rf"(?=.*::|(?:.*?:){{7}})(?:{_X}{{0,4}}:){{2,7}}{_X}{{0,4}}", _ipv6),
    "number": (r"[+-]?\d++(?:\.\d++)?s?", _digits),
    "duration": (r"P(?=.)(?:\d+[YMWD]){0,3}(?:T(?:[\d.]++[HMS]){1,3})?", _digits),
    "hex": (rf"{_X}{{16,}}", _hex),
    "email": (rf"[\w.+'%-]++@{_HOST}", _email),
    "uri": (r"[a-z][a-z0-9+]*+://[!-~]++", _uri),
    "hostname": (rf"(?=.{{4}}){_HOST}", lambda text, noise: _host(len(text), noise)),
    "base64": (r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)", _base64),
}
_MAKERS = [maker for _, maker in _FORMS.values()]
_recognise = re.compile("|".join(f"({form})" for form, _ in _FORMS.values()), re.ASCII).fullmatch

# Most text is words that can have none of those forms, which this tells several times faster.
is_plain = re.compile(r"[A-Fa-f]*+[G-OQ-Zg-z_][\w-]*+|[\w-]*+ [^:]*+", re.ASCII).fullmatch


def maker_of_text(text: str) -> Maker:
    """Whatever the contract says: a handler may parse the text, and a later contract may ask."""
    if is_plain(text):
        return letters
    found = _recognise(text)
    return _MAKERS[found.lastindex - 1] if found and found.lastindex else letters


def maker_of_format(format: str) -> Maker:
    """For a text that may have the format in a spelling which is not recognised."""
    name = format.removeprefix("idn-").replace("iri", "uri")
    # `_digits` keeps all else, so it is only for what was recognised.
    if name in _FORMS and _FORMS[name][1] is not _digits:
        return _FORMS[name][1]
    return letters
