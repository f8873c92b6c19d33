"""A definition of the knowledge base in ordinary notation.

R = \\frac{\\text{late} + 1}{\\text{trips}}        R = (late + 1) / trips
"""

import re

_LONGEST = 4_000
_DEEPEST = 12
# fmt: off
_COMMANDS = {
    "times": "×", "cdot": "×", "geq": "≥", "ge": "≥", "leq": "≤", "le": "≤", "neq": "≠", "ne": "≠",
    "sum": "the sum of", "land": "and", "wedge": "and", "lor": "or", "vee": "or", "approx": "about", "left": "",
    "right": "", "quad": "", "mid": "such that", "odot": "sun", "pm": "±",
}
# fmt: on
# Where a file's JSON left a backslash single, it reads as a control character.
_LOST_BACKSLASHES = {
    "\begin": r"\begin",
    "\frac": r"\frac",
    "\text": r"\text",
    "\times": r"\times",
    "\right": r"\right",
}
_BRACED = r"\s?\{([^{}]*)\}"
# Innermost braces first; each pass uncovers the next level.
_STEPS = (
    (re.compile(r"(?:(?<=\\times)|(?<=\\cdot)) ?\\begin\{cases\}(.*?)\\end\{cases\}", re.DOTALL), r" (\1)"),
    (re.compile(r"\\(?:begin|end)\{\w+\}"), " "),
    (re.compile(r"\\(?:text\w*|math\w+|operatorname)" + _BRACED), r"\1"),
    # A fraction needs brackets only after a division or before a power.
    (re.compile(r"(?<=[/^]) ?\\[dt]?frac" + _BRACED * 2), r"((\1) / (\2))"),
    (re.compile(r"\\[dt]?frac" + _BRACED * 2 + r"(?= ?\^)"), r"((\1) / (\2))"),
    (re.compile(r"\\[dt]?frac" + _BRACED * 2), r"(\1) / (\2)"),
    (re.compile(r"\\sqrt" + _BRACED), r" sqrt(\1)"),
    (re.compile(r"\^" + _BRACED), r"^(\1)"),
    (re.compile(r"_\s?\{\\?([^{}]*)\}"), r"_\1"),
)


def without_latex(definition: str) -> str:
    text = definition[:_LONGEST]
    for lost, command in _LOST_BACKSLASHES.items():
        text = text.replace(lost, command)
    if "\\" not in text and "$" not in text:
        return text
    text = re.sub(r"\\log_\{?(\d+)\}?", r" log\1", re.sub(r"\\div\b", "/", text))
    text = re.sub(r"->>?'(\w+)'", r".\1", text)
    for _ in range(_DEEPEST):
        before = text
        for pattern, replacement in _STEPS:
            text = pattern.sub(replacement, text)
        if text == before:
            break
    text = re.sub(r"\\([a-zA-Z]+)", lambda found: f" {_COMMANDS.get(found[1], found[1])} ", text.replace("\\\\", "; "))
    text = re.sub(r"(?<!\\)(?:\$(?!\d[\d,.]*\b[^$]*$)|&)|\\", "", text).replace("{", "(").replace("}", ")")
    text = re.sub(r"\( | (?=[),;])", lambda found: found[0].strip(), " ".join(text.split()))
    text = re.sub(r"(?<!\w)\(([\w.]+)\)(?! =| is\b)", r"\1", text)
    return re.sub(r"(?<!\w)\((\([^()]*\))\)", r"\1", text)
