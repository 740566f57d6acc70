"""Made-up sentences in the layout of Google's text-normalization corpus."""

import random
from pathlib import Path

from shardwright.cli.demo import put

FILES, SENTENCES = 4, 300
SMALL = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen",
    "nineteen",
]  # fmt: skip
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
DAYS = {1: "first", 2: "second", 3: "third", 9: "ninth", 12: "twelfth", 20: "twentieth"}
MONTHS = ["January", "March", "April", "June", "August", "October", "November"]
UNITS = {"km": "kilometers", "m": "meters", "ft": "feet", "mi": "miles"}
PATTERNS = [
    "The lighthouse opened on DATE and stands MEASURE from the harbor .",
    "Tickets for the TIME ferry cost MONEY , and CARDINAL were sold .",
    "Ann's bakery ( founded DATE ) makes CARDINAL loaves a week .",
    'The LETTERS called the bridge " unsafe " after the flood of DATE .',
    "Call Dr. Okafor at TELEPHONE before TIME .",
    "The trail climbs for MEASURE , past CARDINAL old oaks .",
    "Each of the CARDINAL members paid the LETTERS MONEY .",
]


def spell(number: int) -> str:
    """A number below 1,000 in words."""
    if number < 20:
        return SMALL[number]
    first, rest = (
        (TENS[number // 10 - 2], number % 10)
        if number < 100
        else (f"{SMALL[number // 100]} hundred", number % 100)
    )
    return f"{first} {spell(rest)}" if rest else first


def tokens_by_class(rng: random.Random) -> dict[str, tuple[str, str]]:
    """One written form of each class, with its spoken form."""
    large, small, hour = rng.randint(2, 999), rng.randint(10, 59), rng.randint(1, 11)
    day, month, unit = rng.choice([*DAYS]), rng.choice(MONTHS), rng.choice([*UNITS])
    letters, line = "".join(rng.sample("BCDFGNRT", 3)), f"01{small}"
    digits = " ".join(SMALL[int(digit)].replace("zero", "o") for digit in line)
    date = f"{month.lower()} {DAYS[day]} nineteen {spell(small)}"
    return {
        "CARDINAL": (str(large), spell(large)),
        "DATE": (f"{month} {day}, 19{small}", date),
        "LETTERS": (letters, " ".join(letters.lower())),
        "MEASURE": (f"{large} {unit}", f"{spell(large)} {UNITS[unit]}"),
        "MONEY": (f"${hour + 1}.{small}", f"{spell(hour + 1)} dollars {spell(small)} cents"),
        "TELEPHONE": (f"555-{line}", f"five five five sil {digits}"),
        "TIME": (f"{hour}:{small} a.m.", f"{spell(hour)} {spell(small)} a m"),
    }


def corpus(seed: int, sentences: int) -> bytes:
    rng, lines = random.Random(seed), []
    for _ in range(sentences):
        for word in rng.choice(PATTERNS).split():
            if word.isupper():
                lines.append("\t".join([word, *tokens_by_class(rng)[word]]))
            else:
                lines.append(
                    f"PLAIN\t{word}\t<self>" if word[0].isalpha() else f"PUNCT\t{word}\tsil"
                )
        lines.append("<eos>\t<eos>")
    return "\n".join([*lines, ""]).encode()


def write(raw: Path) -> None:
    for number in range(FILES):
        put(raw / "tn" / f"output-{number:05d}-of-00100", corpus(number, SENTENCES))
