"""XML without entities or outside references."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from kws.base.errors import KwsError
from kws.base.files import MEGABYTE

MAX_XML_BYTES = 256 * MEGABYTE


def parse_xml(path: Path, text: str, root_tag: str) -> Element:
    if len(text) > MAX_XML_BYTES:
        raise KwsError(f"{path}: larger than the limit of {MAX_XML_BYTES // MEGABYTE} MB for XML")
    try:
        root = fromstring(text.lstrip())
    except ParseError as error:
        raise KwsError(f"{path}:{error.position[0]}: not valid XML: {error}") from error
    except DefusedXmlException as error:
        raise KwsError(f"{path}: declares XML entities, which are not read; remove them") from error
    if root.tag != root_tag:
        raise KwsError(f"{path}: expected <{root_tag}> but found <{root.tag}>")
    return root
