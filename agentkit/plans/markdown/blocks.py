"""Parse Markdown with markdown-it, and keep only the kinds of block that matter in a plan.

Three rules are more lenient than CommonMark's, because a task that vanishes is worse than one that
renders oddly: indentation alone does not start a code block, HTML tags do not hide their content,
and any list marker ends a paragraph.
"""

import re
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, list_block

from agentkit.plans.source import MAX_DEPTH

_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})\s*")
_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:.*\n(?:.+\n)*?---[ \t]*$", re.MULTILINE)


class Block(NamedTuple):
    kind: Literal["item", "heading", "paragraph", "quote", "fence", "comment"]
    start: int
    end: int
    """Lines count from 0, and the end is not included."""
    depth: int
    """The number of items and quotes around the block."""
    level: int = 0
    """A heading's level."""


@lru_cache(maxsize=2)
def parse_blocks(text: str) -> tuple[Block, ...]:
    """Return the blocks in file order, each before those inside it. Front matter is skipped."""
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    blocks = []
    depth = 0
    for token in _parser().parse(text):
        start, end = token.map or (0, 0)
        match token.type:
            case "list_item_open" | "blockquote_open":
                blocks.append(Block("item" if token.tag == "li" else "quote", start, end, depth))
                depth += 1
            case "list_item_close" | "blockquote_close":
                depth -= 1
            case "heading_open":
                blocks.append(Block("heading", start, end, depth, int(token.tag[1])))
            case "paragraph" | "fence" | "comment" as kind:
                blocks.append(Block(kind, start, end, depth))
    return tuple(blocks)


@cache
def _parser() -> MarkdownIt:
    # A list and its item count as one level each. One more is allowed, to notice the excess.
    parser = MarkdownIt("zero", {"maxNesting": 2 * (MAX_DEPTH + 1)})
    parser.enable(["blockquote", "fence", "heading", "hr", "list"])
    parser.core.ruler.enableOnly(["block"])
    rules = parser.block.ruler
    rules.before("heading", "comment", _comment_rule, {"alt": ["paragraph", "blockquote"]})
    rules.at("list", _list_rule, {"alt": ["paragraph", "blockquote"]})
    rules.at("paragraph", _paragraph_rule)
    return parser


def _line_text(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _comment_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse an HTML comment as a block. One that is never closed runs to the end."""
    if not _line_text(state, start).startswith("<!--"):
        return False
    if not silent:
        closing = (line for line in range(start, end) if "-->" in _line_text(state, line))
        state.line = next(closing, end - 1) + 1
        state.push("comment", "", 0).map = [start, state.line]
    return True


def _list_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Apply CommonMark's list rule, except that an item may be indented by any amount."""
    indent, state.listIndent = state.listIndent, -1
    is_list = list_block(state, start, end, silent)
    state.listIndent = indent
    return is_list


def _paragraph_rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a paragraph, or a heading that is underlined with `===` or `---`."""
    line = start + 1
    if state.level == 0 and line < end and _UNDERLINE.fullmatch(_line_text(state, line)):
        state.line = line + 1
        tag = "h1" if "=" in _line_text(state, line) else "h2"
        state.push("heading_open", tag, 0).map = [start, line]
        return True
    terminators = state.md.block.ruler.getRules("paragraph")
    while line < end and not state.isEmpty(line):
        if state.sCount[line] >= 0 and any(rule(state, line, end, True) for rule in terminators):
            break
        line += 1
    state.line = line
    state.push("paragraph", "", 0).map = [start, line]
    return True
