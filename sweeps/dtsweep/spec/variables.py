"""`variables`: numbers that only formulas read. A spec may vary or search one like a setting."""

import keyword
from collections.abc import Container

from dtsweep.spec.document import Document
from dtsweep.spec.formulas import CONSTANTS, FUNCTIONS
from dtsweep.spec.user_settings import RESERVED_NAMES
from dtsweep.spec.values import SpecSetting, number
from dtsweep.text.errors import UserError

VARIABLE = SpecSetting(float, number(float), "A variable, which only formulas read.", {})


def declared_variables(document: Document, settings: Container[str]) -> dict[str, SpecSetting]:
    """Return the spec's variables by name, and refuse any that a formula could not name."""
    section = document.content.get("variables")
    names = list(section) if isinstance(section, dict) else []
    refusals = []
    for name in names:
        if name in settings:
            cause = "is a setting. Put it under base, or give the variable another name."
        elif name in (*RESERVED_NAMES, *FUNCTIONS, *CONSTANTS) or keyword.iskeyword(name):
            cause = "has a name that dtsweep uses. Rename it."
        elif not (name.isidentifier() and name.isascii()):
            cause = "cannot be named in a formula. Use letters, digits and _, as in base_lr."
        else:
            continue
        refusals.append(document.say(("variables", name), cause))
    if refusals:
        raise UserError(*document.mistakes, *refusals)
    return dict.fromkeys(names, VARIABLE)
