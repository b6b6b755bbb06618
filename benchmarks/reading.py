"""How well and how fast text is read.

    python -m benchmarks.reading --nemo FOLDER --nemo-de FOLDER --nemo-es FOLDER --nemo-fr FOLDER --pysbd FILE

Each FOLDER holds NeMo-text-processing's `test_cases_*.txt` for a language; the first is English. FILE holds
pySBD's English golden rules, as a JSON list of `[text, sentences]`. Neither set is part of Legato. Without
them, only our own sentences and speed are measured.
"""

import argparse
import collections
import csv
import json
import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from legato.contract.capabilities import Capabilities
from legato.text import Reader
from legato.text.segment import Segment

ACCEPTED = Path(__file__).with_name("reading_accepted.tsv")
"""Readings that differ from NeMo's in wording alone. The judgement is model-labelled."""
SENTENCES = Path(__file__).with_name("reading_sentences.tsv")
"""Ordinary sentences in other languages, each with a model-labelled pattern for a right reading."""

OPENINGS = (
    "Sure, I can help you with that. Could you tell me your order number?",
    "Your verification code is 730418. It expires in 10 minutes.",
    "We are open Mon-Fri, 8:30 AM - 6:00 PM, at 42 Oak St. Would you like directions?",
    "**Good news:** your refund of $1,200.50 was sent on 2025-03-14. It takes 3-5 days.",
    "<think>They want the hours. Keep it brief.</think>\n\nWe open at nine tomorrow. See you then!",
)
OTHER_OPENINGS = {
    "de": "Ihr Termin ist am 3. Mai um 14:30 Uhr und kostet 12,50 €. Passt das? ",
    "es": "Su pedido de 1.250,50 € llegará el 14/03/2025. ¿Algo más? ",
    "fr": "Le train de 14h30 coûte 12,50 € en 2e classe. Je le réserve ? ",
    "ru": "Ваш заказ на 1 250,50 ₽ приедет 14.03.2025 в 14:30. Что-нибудь ещё? ",
    "zh": "您的验证码是482913，订单将于2025-03-14送达。",
    "": "Ihr Termin ist am 3. Mai um 14:30 Uhr und kostet 12,50 €. Passt das? ",
}
"""By the model's language. The last is for a model of several, which must also tell the language."""
REPEATED = {
    "prose": "The river runs past a mill, where Dr. Osei paid $4.75 in 2021. ",
    "markdown": "- **Step 1:** read [the guide](https://example.com/a) in 3-5 min ✅\n",
    "no punctuation": "the river runs past a mill ",
    "one word": "abcdefghij",
    "digits": "1234567890",
    "Chinese": "今天天气很好，我们去公园。",
    "punctuation": "? ",
    "one bracket": "<",
    "unclosed think": "<think> hm ",
    "unclosed tags": '<spell>a <break time="1 <b ',
    "unclosed brackets": "[[ a [b]( $x \\( << ",
}


def model(language: str) -> Capabilities:
    return Capabilities(max_segment_chars=400, language=language)


def read(pushes: list[str], split: str = "auto", language: str = "en") -> list[Segment]:
    reader, segments = Reader(model(language), split=split), []
    for text in pushes:
        reader.push(text)
        segments += iter(reader.pop, None)
    reader.end()
    return [segment for segment in (*segments, *iter(reader.pop, None)) if segment.text]


def reading_of(text: str, language: str) -> str:
    return " ".join(segment.text for segment in read([text], language=language))


def table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def nemo_cases(folder: Path, language: str) -> Iterator[tuple[str, str, list[str]]]:
    """Each case's place, its written form, and the spoken forms that NeMo allows."""
    for path in sorted(folder.glob("test_cases_*.txt")):
        name, lines = path.stem.removeprefix("test_cases_"), path.read_text("utf-8").splitlines()
        for index, line in enumerate(lines if name != "special_text" else ()):  # those are NeMo's own tags
            if name != "normalize_with_audio":
                written, *spoken = line.split("~")[:: -1 if language == "de" else 1]
                yield f"{name}:{index + 1}", written, spoken
            elif line.startswith("~"):
                end = next((at for at in range(index + 1, len(lines)) if lines[at][:1] == "~"), len(lines))
                yield f"{name}:{index + 1}", line.lstrip("~"), lines[index + 1 : end]


def letters(text: str) -> str:
    """Case, punctuation, spaces and the word "and" make no difference."""
    return "".join(word for word in re.findall(r"[^\W_]+", text.lower()) if word != "and")


def score_nemo(folder: Path, language: str) -> None:
    accepted = {(row["case"], letters(row["reading"])): row["difference"] for row in table(ACCEPTED)}
    verdicts: collections.Counter[str] = collections.Counter()
    for place, written, spoken in nemo_cases(folder, language):
        case, reading = place if language == "en" else f"{language}/{place}", reading_of(written, language)
        is_same = letters(reading) in map(letters, spoken)
        verdict = "same" if is_same else accepted.get((case, letters(reading)), "missed")
        verdicts[verdict] += 1
        if verdict == "missed":
            print(f"  missed {case}\t{written}\t{reading}\t{spoken[0]}")
    total, same, missed = verdicts.total(), verdicts.pop("same", 0), verdicts.pop("missed", 0)
    if not total:
        raise SystemExit(f"{folder} holds none of NeMo's test cases")
    for difference, count in verdicts.most_common():
        print(f"  accepted {count}: {difference}")
    scores = f"{same / total:.1%} word for word, {1 - missed / total:.1%} by meaning"
    print(f"NeMo, {language}, {total} cases: {scores}")


def score_sentences() -> None:
    """Case, punctuation and spaces make no difference."""
    verdicts: dict[str, list[tuple[bool, bool]]] = collections.defaultdict(list)
    for row in table(SENTENCES):
        language, written, pattern = row.values()
        pattern = re.sub("[ '-]", "", pattern)
        stated, unstated = (reading_of(written, code) for code in (language, ""))
        is_right = [bool(re.search(pattern, letters(text), re.IGNORECASE)) for text in (stated, unstated)]
        verdicts[language].append((is_right[0], is_right[1]))
        if not is_right[0]:
            print(f"  missed {written}\t{stated}")
    for language, found in verdicts.items():
        right, unaided = map(sum, zip(*found, strict=True))
        print(f"Sentences, {language}: {right} of {len(found)}; {unaided} when no language is stated")


def score_pysbd(path: Path) -> None:
    """A rule is met if each segment holds the words of one sentence, and each sentence has a segment."""
    rules, met = json.loads(path.read_text("utf-8")), 0
    for text, sentences in rules:
        ends = [0]
        for sentence in sentences:
            ends.append(text.index(sentence, ends[-1]) + len(sentence))
        segments = read([text], split="sentence")
        found = [{sum(word.start >= end for end in ends[1:]) for word in each.words} for each in segments]
        if found == [{index} for index in range(len(sentences))]:
            met += 1
        else:
            print("  missed", [segment.text for segment in segments])
    print(f"pySBD: {met} of {len(rules)}")


def first_segment_ms(text: str, language: str) -> float:
    began = time.perf_counter()
    reader = Reader(model(language))
    reader.push(text * 20)
    reader.pop()
    return 1000 * (time.perf_counter() - began)


def cpu_s(text: str, push_chars: int, language: str) -> float:
    pushes = [text[start : start + push_chars] for start in range(0, len(text), push_chars)]
    began = time.process_time()
    read(pushes, language=language)
    return time.process_time() - began


def measure_speed() -> None:
    print("First segment, with making the reader (median of 200):")
    for language, text in (*(("en", text) for text in OPENINGS), *OTHER_OPENINGS.items()):
        median_ms = statistics.median(first_segment_ms(text, language) for _ in range(200))
        print(f"  {median_ms:.2f} ms  {language:2}  {text[:48]!r}")
    print("Time for 50,000 characters over that for 5,000 (best of 3), and microseconds a character:")
    others = ((f"numbers, {code or 'unstated'}", OTHER_OPENINGS[code], code) for code in ("", "ru", "zh"))
    digits = ("digits, de", "12 345-6,7.8/", "de")
    for name, unit, language in (*((name, unit, "en") for name, unit in REPEATED.items()), *others, digits):
        row = f"  {name:18}"
        for label, push_chars in (("whole", 50_000), ("in fours", 4)):
            short, long = ((unit * chars)[:chars] for chars in (5_000, 50_000))
            # Ten short texts are timed together, so that both sides meet as much of the machine's noise.
            rounds = [
                (
                    sum(cpu_s(short, push_chars, language) for _ in range(10)) / 10,
                    cpu_s(long, push_chars, language),
                )
                for _ in range(3)
            ]
            short_s, long_s = map(min, zip(*rounds, strict=True))
            row += f"  {label} {long_s / short_s:4.1f}x {long_s / 50_000 * 1e6:5.1f}"
        print(row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options = {"en": "--nemo", "de": "--nemo-de", "es": "--nemo-es", "fr": "--nemo-fr"}
    for language, option in options.items():
        parser.add_argument(option, dest=language, type=Path, metavar="FOLDER")
    parser.add_argument("--pysbd", type=Path, metavar="FILE")
    parser.add_argument("--speed", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    for language in options:
        if folder := getattr(arguments, language):
            score_nemo(folder, language)
    score_sentences()
    if arguments.pysbd:
        score_pysbd(arguments.pysbd)
    if arguments.speed:
        measure_speed()


if __name__ == "__main__":
    main()
