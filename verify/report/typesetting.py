"""Any text as LaTeX that prints it, in ASCII."""

import re
import unicodedata

TEXT = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"–": "--", "—": "---", "’": "'", "…": r"\dots{}", "`": "'"},
}
MATH = {
    **{sign: sign for sign in "<>|*"},
    **{"−": "-", "′": "{}'", "½": r"\tfrac12", "√": r"\surd", "‖": r"\|", "ℓ": r"\ell"},
    **{"ε": r"\varepsilon", "ϱ": r"\varrho", "Σ": r"\sum", "∞": r"\infty", "∂": r"\partial"},
    **{"∇": r"\nabla", "±": r"\pm", "·": r"\cdot", "×": r"\times", "∘": r"\circ"},
    **{"∈": r"\in", "≠": r"\neq", "≤": r"\leq", "≥": r"\geq", "≈": r"\approx"},
    **{"↦": r"\mapsto", "→": r"\to", "↔": r"\leftrightarrow", "⊂": r"\subset"},
    **{
        "⟨": r"\langle",
        "⟩": r"\rangle",
        "ū": r"\bar u",
        "‖∞": r"\|_\infty",
        "h*": "h^*",
        "x*": "x^*",
    },
}
GREEK = {
    **{c: unicodedata.name(c).split()[-1].lower() for c in "αβγδζηθικμνξπρστφχψω"},
    **{c: unicodedata.name(c).split()[-1].title() for c in "ΓΔΘΠΦΨΩ"},
    **{"λ": "lambda", "Λ": "Lambda"},  # which Unicode spells without the b
}
_TOKEN = re.compile(
    r"(?P<number>(?<![\w.])-?\d+(?:,\d{3}\b)*(?:\.\d+)?(?:e-?\d+)?(?!\w))|(?P<indexed>\b[A-Za-z]_[a-z\d]\b)"
    r"|(?P<power>\bG\^\d+)"
    r"|(?P<barred>[A-Za-z]\u0304)|‖∞|\b[hx]\*(?![*\w(])|.",
    re.S | re.A,
)
# What a formula may hold beside the signs above: short names, digits and punctuation.
_PLAIN = re.compile(r"(?!.*[A-Za-z]{4})[A-Za-z0-9()\[\],./+=]*")
_OPERATOR = re.compile(
    r"[+=/-]|[(\[]?[B-HJ-Zb-z][)\]]?|\d[A-Za-z]\)*|.*[A-Za-z\d)][/+=][A-Za-z\d(].*"
)
_SCRIPTS = re.compile(r"([_^])\{([^{}]*)\}\1\{")


def typeset(text: str) -> str:
    """Any text as LaTeX that prints it. Only commands from the tables above can come out."""
    pieces: list[str] = []
    for word in text.split():
        core = word.rstrip(",.;:")
        formula = _formula(core)
        if formula and pieces and re.search(r"(?<!\\)\$,?$", pieces[-1]):
            before, _, comma = pieces.pop().rpartition("$")
            gap = "{}" if formula[0] in "_^" else ""
            pieces.append(f"{before}{comma} {gap}{formula}${word[len(core) :]}")
        elif formula:
            pieces.append(f"${formula}${word[len(core) :]}")
        else:
            tokens = [(_math(token), token[0]) for token in _TOKEN.finditer(word)]
            pieces.append("".join(f"${m}$" if m else _text(sign) for m, sign in tokens))
    return " ".join(pieces)


def _formula(word: str) -> str | None:
    """The word in math mode, if it reads as mathematics."""
    tokens = [(_math(token), token[0]) for token in _TOKEN.finditer(word)]
    rest = "".join("." if math else sign for math, sign in tokens)
    marked = any(math for math, _ in tokens) or _OPERATOR.fullmatch(word)
    if not (marked and (word == "-" or _PLAIN.fullmatch(rest))):
        return None
    spaced = (f"{math} " if math and math[-1].isalpha() else math or sign for math, sign in tokens)
    formula = "".join(spaced).strip()
    while _SCRIPTS.search(formula):  # so that ⁻¹ is one exponent
        formula = _SCRIPTS.sub(r"\1{\2", formula)
    # TeX refuses two scripts of one kind on a symbol.
    return re.sub(r"((?:[_^](?:\{[^{}]*\}|\\infty |\w ?|\*)|'))(?=[_^])", r"\1{}", formula)


def _math(token: re.Match[str]) -> str | None:
    sign = token[0]
    if token["number"]:
        return number(sign)
    if token["indexed"]:
        return sign
    if token["power"]:
        return f"G^{{{sign[2:]}}}"
    if token["barred"]:
        return rf"\bar {sign[0]}"
    if sign in MATH or sign in GREEK:
        return MATH.get(sign) or "\\" + GREEK[sign]
    kind, base = unicodedata.decomposition(sign[0]), unicodedata.normalize("NFKC", sign)
    if kind.startswith(("<super>", "<sub>")) and re.fullmatch(r"[A-Za-z0-9+−]", base):
        return f"{'^' if kind.startswith('<super>') else '_'}{{{MATH.get(base, base)}}}"
    return None


def _text(sign: str) -> str:
    if sign in TEXT:
        return TEXT[sign]
    return sign if sign.isascii() and sign.isprintable() else f"(U+{ord(sign[0]):04X})"


def as_typed(text: str) -> str:
    """For names and formulas, where 1/1e-3 must not turn into 1/1×10⁻³."""
    return "".join(f"${sign}$" if sign in "<>|" else _text(sign) for sign in text)


def number(text: str) -> str:
    """A decimal or a fraction, for math mode."""
    if "/" in text:
        top, bottom = text.removeprefix("-").split("/")
        return rf"{'-' if text[0] == '-' else ''}\frac{{{top}}}{{{bottom}}}"
    digits, _, exponent = text.replace(",", "{,}").partition("e")
    return rf"{digits}\times10^{{{int(exponent)}}}" if exponent else digits
