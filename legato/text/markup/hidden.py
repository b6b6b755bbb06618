"""Blocks that are never spoken: reasoning, tool calls, scripts, styles, comments and front matter."""

import re

from legato.text.lookahead import Match, Pattern
from legato.text.markup.mentions import is_opening_mentioned
from legato.text.markup.scanner import Block, Rules, Scanner
from legato.text.vocabulary import any_of, word_set

RULES, FRONT_MATTER = Rules(), Rules()

_REASONING = word_set(
    "think thinking thought thoughts reasoning reflection scratchpad inner_monologue tool tools tool_call "
    "tool_calls toolcall tool_use tool_code tool_result tool_results tool_response tool_output function "
    "function_call function_calls functioncall function_results invoke"
)
_CODE = word_set("script style head svg")
TAG_NAMES = _REASONING | _CODE

# Special tokens of chat templates, each with what ends the block that it opens.
TEMPLATE_BLOCKS = {
    "<|channel|>analysis": r"<\|(?:end|call)\|>",
    "<|channel|>commentary to=": r"<\|(?:end|call)\|>",
    "<|channel>thought": r"<channel\|>",
    "<|begin_of_thought|>": r"<\|end_of_thought\|>",
    "<|START_THINKING|>": r"<\|END_THINKING\|>",
    "<|START_ACTION|>": r"<\|END_ACTION\|>",
    "<|python_tag|>": r"<\|eo[mt]_id\|>",
    "<|tool_call>": r"<tool_call\|>",
    "<|tool_call_start|>": r"<\|tool_call_end\|>",
    "<|tool_calls_section_begin|>": r"<\|tool_calls_section_end\|>",
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",
    "◁think▷": "◁/think▷",
    "[THINK]": r"\[/THINK\]",
    "[TOOL_REQUEST]": r"\[END_TOOL_REQUEST\]",
    "[TOOL_CALLS]": "</s>",
}

_WORD_CHAR = Pattern(r"\w")
_KEY = r"""[\w"'][\w "'./-]{0,60}:(?=\s)"""
_FIRST_KEY = r"(?:[a-z_][\w.-]{0,60}|Title|Author|Date):\s"
_REST_OF_LINE = r"[^\r\n]{0,2000}+\r?\n"


def block_of(name: str, attributes: dict[str, str]) -> Block | None:
    """What an opening tag hides, if anything."""
    if name == "details":
        is_reasoning = attributes.get("type") in ("reasoning", "tool_calls", "code_interpreter")
    else:
        is_reasoning = name.rpartition(":")[2].replace("-", "_") in _REASONING
    return Block.REASONING if is_reasoning else Block.CODE if name in _CODE else None


def say_name(scanner: Scanner, match: Match, name: str) -> None:
    """Read a tag that is only mentioned."""
    touches_a_word = scanner.ahead(_WORD_CHAR, match)
    scanner.layout.mentioned = name.lower()
    if scanner.layout.line[-1:].isalnum():
        scanner.space()
    scanner.put(" ".join(re.findall(r"[^\W_]+", name)), match)
    if touches_a_word:
        scanner.space(match)


@RULES.on("<◁[", any_of(TEMPLATE_BLOCKS))
def _template_block(scanner: Scanner, match: Match) -> None:
    block, closing = Block.CALLS if match[0] == "[TOOL_CALLS]" else Block.REASONING, TEMPLATE_BLOCKS[match[0]]
    if is_opening_mentioned(scanner, match, block, re.escape(match[0]), closing):
        say_name(scanner, match, match[0])
    else:
        scanner.hide(block, closing, match)


@RULES.on("<", "<!--")
def _comment(scanner: Scanner, match: Match) -> None:
    if is_opening_mentioned(scanner, match, Block.COMMENT, "<!--", "-->"):
        say_name(scanner, match, "comment")
    else:
        scanner.hide(Block.COMMENT, "-->", match)


@RULES.on("-", "-->", when=lambda scanner: scanner.layout.mentioned == "comment")
def _end_of_a_mentioned_comment(scanner: Scanner, match: Match) -> None:
    """It is no arrow."""
    scanner.space()


@FRONT_MATTER.on(
    "-",
    rf"---[ \t]{{0,8}}\r?\n(?=(?:#{_REST_OF_LINE}|\r?\n){{0,8}}{_FIRST_KEY})"
    r"(?=(?s:.){1,8000}?\n(?:---|\.\.\.))"  # it is matched anew as each piece arrives, so it must be short
    rf"(?:(?:{_KEY}|[ \t#]|- ){_REST_OF_LINE}|\r?\n){{1,200}}+(?:---|\.\.\.)[ \t]{{0,8}}(?![^\r\n])",
    when=lambda scanner: scanner.blank,
)
def _front_matter(scanner: Scanner, match: Match) -> None:
    """The YAML that leads a markdown file. Prose between two rules is not taken for it."""
    scanner.exclude(match)
