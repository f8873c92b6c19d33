"""A definition of the knowledge base without its LaTeX."""

import re

_LONGEST = 4_000
_DEEPEST = 12
# fmt: off
_COMMANDS = {
    "times": "times", "cdot": "times", "div": "divided by", "geq": "is at least", "ge": "is at least",
    "leq": "is at most", "le": "is at most", "neq": "is not", "ne": "is not", "sum": "the sum of", "in": "in",
    "land": "and", "wedge": "and", "lor": "or", "vee": "or", "approx": "about", "left": "", "right": "", "quad": "",
}
# fmt: on
_BRACED = r"\s?\{([^{}]*)\}"
# Innermost braces first; each pass uncovers the next level.
_STEPS = (
    (re.compile(r"\\(?:begin|end)\{\w+\}"), " "),
    (re.compile(r"\\(?:text\w*|math\w+|operatorname)" + _BRACED), r"\1"),
    (re.compile(r"\\[dt]?frac" + _BRACED * 2), r"((\1) divided by (\2))"),
    (re.compile(r"\\sqrt" + _BRACED), r"the square root of (\1)"),
    (re.compile(r"\^" + _BRACED), r"^(\1)"),
    (re.compile("_" + _BRACED), r" \1"),
)


def without_latex(definition: str) -> str:
    text = definition[:_LONGEST]
    if "\\" not in text:
        return text
    for _ in range(_DEEPEST):
        before = text
        for pattern, replacement in _STEPS:
            text = pattern.sub(replacement, text)
        if text == before:
            break
    text = re.sub(r"\\([a-zA-Z]+)", lambda found: f" {_COMMANDS.get(found[1], found[1])} ", text.replace("\\\\", "; "))
    text = re.sub(r"(?<!\\)[$&]|\\", "", text).replace("^", " to the power of ").replace("{", "(").replace("}", ")")
    return " ".join(re.sub(r"(?<!\w)\(([\w.]+)\)", r"\1", text).split())
