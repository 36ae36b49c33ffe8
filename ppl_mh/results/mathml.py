"""LaTeX to MathML that is safe to put in a page, whoever wrote the LaTeX."""

import html
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

MAX_LENGTH = 20_000
MACROS = re.compile(r"\\(def|(re)?new(command|environment)|DeclareMathOperator)")  # can explode
TAGS = re.compile(
    "math|m(row|i|n|o|text|space|frac|sqrt|root|su[bp]|subsup|under|over|underover"
    "|table|tr|td|style|padded|phantom)"
)
ATTRIBUTES = re.compile(
    "display(style)?|mathvariant|stretchy|fence|form|separator|accent|largeop|movablelimits"
    "|linethickness|columnalign|scriptlevel|width|[lr]space|(min|max)size"
)


def mathml(latex: str) -> Markup:
    """The formula typeset, or shown as text if it cannot be."""
    as_text = Markup("<code>{}</code>").format(latex)
    if len(latex) > MAX_LENGTH or MACROS.search(latex):
        return as_text
    try:
        return _serialise(convert_to_element(latex, display="block"))
    except Exception:  # the converter's errors share no base class
        return as_text


def _serialise(node: Element) -> Markup:
    # The converter's own serialiser unescapes text, and it passes \href and \style through.
    tag = node.tag if TAGS.fullmatch(node.tag) else "mrow"
    kept = {key: value for key, value in node.items() if ATTRIBUTES.fullmatch(key)}
    attributes = "".join(f' {key}="{escape(value)}"' for key, value in kept.items())
    text = escape(html.unescape(node.text or ""))
    if tag == "mi" and text in ("~", "∼"):  # the converter does not space \sim as a relation
        return Markup("<mo>∼</mo>")
    return Markup(f"<{tag}{attributes}>{text}{''.join(map(_serialise, node))}</{tag}>")
