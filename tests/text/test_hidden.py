"""What is never spoken, what only looks like it, and how the caller learns of a block that never closed."""

import pytest

from legato.contract.text import TextNeeds
from tests.support.texts import reader, segments

CALL = '[{"name": "refund", "arguments": {"id": 1}}]'


def said(*pushes, **settings):
    return " ".join(filter(None, segments(*pushes, **settings)))


def flushed(reading, text):
    reading.push(text)
    reading.flush()
    return " ".join(segment.text for segment in iter(reading.pop, None) if segment.text)


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Put CSS in a <style> tag. Then reload.", "Put CSS in a style tag. Then reload."),
        ("Load it with <script> at the end. Done.", "Load it with script at the end. Done."),
        ('Add <script src="a.js"> to the page. Done.', "Add script to the page. Done."),
        ("<style> tags hold CSS. Done.", "style tags hold CSS. Done."),
        ("<think> opens the reasoning. Done.", "think opens the reasoning. Done."),
        ("What is <think>? Ask.", "What is think? Ask."),
        ("It reasons between <think> and </think> first.", "It reasons between think and think first."),
        ("Use <think> to open and </think> to close.", "Use think to open and think to close."),
        ('It prints "<tool_call>" first.', 'It prints "tool call" first.'),
        ("A <think> block is hidden. <think>So.</think>Yes.", "A think block is hidden. Yes."),
        ("Replace <tool> with its name.", "Replace tool with its name."),
        ("Put the title in the <head>, then save.", "Put the title in the head, then save."),
        ("Comments start with <!-- in HTML. Done.", "Comments start with comment in HTML. Done."),
        ("Type `<!--` first. Then `-->`.", "Type comment first. Then."),
        ("Write `x <think>y</think>` so.", "Write x think y think so."),
        ("```html\n<script>\ngo\n```\nThen reload.", "script. go. Then reload."),
        ("```\n<think>\n```\nThen reload.", "think. Then reload."),
        ("The [THINK] token opens it.", "The THINK token opens it."),
        ("Wrap it in a <div>, or add a <br> tag.", "Wrap it in a div, or add a br tag."),
    ],
)
def test_a_mentioned_tag_is_read_as_its_name_and_hides_nothing(written, spoken):
    assert said(written) == said(*written) == spoken


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("de", "Nimm ein <style>-Tag. Fertig.", "Nimm ein style-Tag. Fertig."),
        ("fr", "La balise <think> le cache. Fini.", "La balise think le cache. Fini."),
        ("pl", "Wstaw <script> na końcu. Gotowe.", "Wstaw script na końcu. Gotowe."),
        ("", "请使用<style>标签。好了。", "请使用 style 标签。 好了。"),
    ],
)
def test_mentions_in_other_languages(language, written, spoken):
    assert said(written, language=language) == spoken


@pytest.mark.parametrize(
    "written",
    [
        "Go <think>zork</think> on.",
        "Go with the <think> zork, zork. Zork.</think> plan.",
        "Go. <think> the zork is never closed",
        "Let me see <think> the zork wants",
        "The answer is <think> zork",
        'Go <tool_call> {"zork": 1}',
        'Go.\n```xml\n<tool_call>{"zork": 1}</tool_call>\n```',
        "Go.\n```\nopen fence\n<think>zork</think>",
        "Go ` stray <think>zork</think>",
        'He said "Go."<think>"zork"',
        "Go <!-- zork",
        "Go <style> p { zork: 1 }",
        "Go <script> zork = 1",
        "---\ntitle: Zork\ntags:\n  - zork\n\n# zork\ndate: 2025-01-02\n---\n# Go",
        "\ufeff---\r\nlayout: zork\r\n...\r\nGo",
    ],
)
def test_a_real_block_is_not_spoken(written):
    assert said(written) == said(*written)
    assert "zork" not in said(written).lower() and said(written)


@pytest.mark.parametrize(
    "written",
    ["---\nNote: zork first.\n---\nGo", "---\nkey: zork\nand prose\n---", "Go\n\n---\nkey: zork\n---"],
)
def test_text_between_rules_is_no_front_matter(written):
    assert "zork" in said(written)


@pytest.mark.parametrize("block", ["<style>p {", "<script>\nlet a", "<!-- a note"])
def test_markup_stays_open_across_a_flush_until_it_is_given_up(block):
    reading = reader()
    assert (flushed(reading, f"Hi. {block}"), reading.dropped_chars) == ("Hi.", len(block))
    assert (flushed(reading, " more"), reading.dropped_chars) == ("", len(block) + 5)
    reading.close_markup()
    assert (flushed(reading, "Next."), reading.dropped_chars) == ("Next.", 0)
    assert reading.total_dropped_chars == len(block) + 5


@pytest.mark.parametrize(
    "block", ["<think>So", "<tool_call>{", "[THINK]So", "```thinking\nSo", "[TOOL_CALLS]"]
)
def test_reasoning_lasts_until_it_is_discarded(block):
    reading = reader()
    flushed(reading, block)
    reading.close_markup()
    assert (flushed(reading, "Secret."), reading.dropped_chars) == ("", len(block) + 7)
    reading.discard()
    assert (flushed(reading, "Next."), reading.total_dropped_chars) == ("Next.", len(block) + 7)


def test_a_block_that_closes_has_dropped_nothing():
    reading = reader()
    flushed(reading, "<think>" + "Hm. " * 500)
    assert reading.dropped_chars == 2007
    assert (flushed(reading, "</think>Yes."), reading.total_dropped_chars) == ("Yes.", 0)


def test_calls_without_a_closing_tag_end_at_the_flush_after_their_json():
    text = f"[TOOL_CALLS]{CALL}"
    for cut in range(1, len(text) - 1):
        assert said(text[:cut], None, text[cut:], None, "Done.") == "Done.", cut


def test_a_flush_anywhere_in_a_hidden_block_does_not_reveal_it():
    block = "<think>Hm. So.</think>"
    for cut in range(1, len(block)):
        assert said(f"Hi. {block[:cut]}", None, f"{block[cut:]}Yes.") == "Hi. Yes.", cut


@pytest.mark.parametrize(
    ("text", "spoken", "dropped"), [("Is a<b", "Is a is less than b", 0), ('Go <tool_call name="x', "Go", 18)]
)
def test_what_looks_like_half_a_tag_does_not_wait_at_the_end(text, spoken, dropped):
    reading = reader()
    reading.push(text)
    reading.end()
    assert ([each.text for each in iter(reading.pop, None)], reading.dropped_chars) == ([spoken], dropped)


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("[Laughs softly] Yes [clears throat], I can. [applause]", "Yes, I can."),
        ("*sighs deeply* Fine. _chuckles_ Sure (laughs).", "Fine. Sure."),
        ("That is funny *laughs* Anyway, no.", "That is funny Anyway, no."),
        ("She *laughs* at it. He *sighs*.", "She laughs at it. He sighs."),
        ("**Laughter** heals. See [laughter](a.html).", "Laughter heals. See laughter."),
        ("Any symptom (cough) counts.", "Any symptom, cough, counts."),
        ("Type `[sigh]` or x[music].", "Type, sigh, or x, music."),
    ],
)
def test_stage_directions(written, spoken):
    assert said(written) == said(*written) == spoken


def test_a_model_keeps_the_sounds_that_it_declares():
    needs = TextNeeds(tags=("[laughter]",))
    assert said("Ha [laughter] so [sigh] it is.", needs=needs) == "Ha [laughter] so it is."
