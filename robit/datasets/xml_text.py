"""Label XML, read without entities and to a limited depth."""

import re
from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from robit.datasets.text import number, whole_number
from robit.errors import DataError
from robit.limits import MAX_XML_DEPTH

Row = TypeVar("Row")
_LINE = "line of the element"  # no attribute in a file can have this name


def parse_objects(data: bytes, root: str, tag: str, parse: Callable[[Element], Row]) -> list[Row]:
    """Parse each `tag` element of a document whose root is `root`. A blank file has none."""
    if not data.removeprefix(b"\xef\xbb\xbf").strip():
        return []
    document = _parse(data.lstrip())
    if document.tag != root:
        raise DataError(f"the root element is <{document.tag[:40]}>, not <{root}>")
    rows = []
    for element in document.iter(tag):
        try:
            rows.append(parse(element))
        except DataError as error:
            raise DataError(f"line {element.get(_LINE)}: {error}") from None
    return rows


def _parse(data: bytes) -> Element:
    parser, builder = expat.ParserCreate(namespace_separator="}"), TreeBuilder()
    depth = 0

    def start(tag: str, _attributes: Any) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_XML_DEPTH:
            raise DataError(f"elements nest deeper than the limit of {MAX_XML_DEPTH}")
        builder.start(tag.rpartition("}")[2], {_LINE: str(parser.CurrentLineNumber)})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition("}")[2])

    def refuse_entity(*_declaration: Any) -> None:
        raise DataError("XML entities are not allowed in labels")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    parser.buffer_text = True
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        raise DataError(f"line {error.lineno}: broken XML ({reason})") from None
    except (LookupError, ValueError) as error:  # our own, or an encoding that expat lacks
        raise DataError(f"line {parser.CurrentLineNumber}: {error}") from None
    return builder.close()


def text_in(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def numbers_in(element: Element, tags: Iterable[str]) -> list[float]:
    values = []
    for tag in tags:
        if not text_in(element, tag):
            raise DataError(f"<{element.tag}> has no <{tag}>")
        values.append(number(text_in(element, tag)))
    return values


def difficulty_in(element: Element) -> int:
    return whole_number(text_in(element, "difficult") or "0", "<difficult>", 9)


def render_xml(root: str, fields: Mapping[str, Any]) -> bytes:
    """A dict becomes child elements, and a list becomes that element repeated."""
    return _elements({root: fields}, "").encode(errors="xmlcharrefreplace")


def _elements(fields: Mapping[str, Any], indent: str) -> str:
    """Several times as fast as ElementTree's writer, which crowded scenes would wait for."""
    lines = []
    for tag, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, dict):
                value = f"\n{_elements(value, indent + '  ')}{indent}"
            elif isinstance(value, str):
                value = escape(value, quote=False)
            lines.append(f"{indent}<{tag}>{value}</{tag}>\n")
    return "".join(lines)


def replace_texts(data: bytes, texts: Mapping[str, str]) -> bytes:
    """Change the text of the named elements, and no other byte."""
    for tag, text in texts.items():
        if found := re.search(rb"<%b>([^<]*)</%b>" % (tag.encode(), tag.encode()), data):
            new = escape(text, quote=False).encode("ascii", "xmlcharrefreplace")
            data = data[: found.start(1)] + new + data[found.end(1) :]
    return data
