"""Give a Python file of the target a task's new tests and fixtures, and none of its other edits."""

import ast

_READ_BY_PYTEST = ("pytest_", "collect_ignore")


def with_new_definitions(old: str, new: str) -> str:
    """Return `old`, and after it the definitions in `new` that act only when they are asked for."""
    try:
        old_module, new_module = ast.parse(old), ast.parse(new)
    except (SyntaxError, ValueError, RecursionError):
        return old
    taken = {name for statement in old_module.body for name in _names_defined(statement)}
    parts = [old]
    for statement in new_module.body:
        names, source = _names_defined(statement), ast.unparse(statement)
        acts_alone = "autouse" in source or any(name.startswith(_READ_BY_PYTEST) for name in names)
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        is_new = not names <= taken if is_import else bool(names) and names.isdisjoint(taken)
        if is_new and not acts_alone:
            parts.append(source)
    return old if parts == [old] else "\n\n".join(parts) + "\n"


def _names_defined(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.Import(aliases) | ast.ImportFrom(_, aliases):
            is_plain = getattr(statement, "module", "") != "__future__"
            return {a.asname or a.name for a in aliases if is_plain and a.name != "*"}
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return {name}
    return set()
