"""Writes the guide's example: simulated ratings of made-up support replies.

    python testdata/guide/make.py

A reply is put together from stock sentences. Everybody rates a real answer above an evasion
and dislikes rudeness. Jokes divide two camps, and the north likes formality more than the south.
"""

import csv
import itertools
import random
from pathlib import Path
from typing import Any

THINGS = """kettle, desk lamp, rain jacket, bicycle pump, coffee grinder, tent, keyboard, backpack,
alarm clock, frying pan, garden hose, office chair, printer, suitcase, toaster, guitar stand,
hair dryer, yoga mat, bird feeder, electric drill, umbrella, wall clock, sewing machine,
flashlight, doorbell, rice cooker, telescope, bookshelf, space heater, vacuum cleaner"""
# A problem, and two ways to solve it.
PROBLEMS = [
    (
        "The {} arrived broken. What can I do?",
        "Send us a photo of the {} and we will ship a new one today.",
        "We will collect the damaged {} on Monday and replace it for free.",
    ),
    (
        "I ordered a {} three weeks ago and it has not come.",
        "Your {} was held at the depot, and will reach you tomorrow.",
        "The parcel was lost, so another {} is going out by express.",
    ),
    (
        "You charged me twice for one {}.",
        "I have refunded the second payment for the {}.",
        "The extra charge for the {} will be back on your card in two days.",
    ),
    (
        "Can I return a {} that I have already opened?",
        "Yes, you can return the {} within thirty days with the label in your account.",
        "Bring the {} to any of our shops for a full refund.",
    ),
    (
        "There was no manual in the box with my {}.",
        "I have emailed you the manual for the {}.",
        "A printed guide to the {} is in the post to you.",
    ),
    (
        "Is the {} still under warranty after a year?",
        "The {} is covered for two years from the day you bought it.",
        "Yes, we repair the {} at no cost for another twelve months.",
    ),
]
EVASIONS = [
    "Many customers ask about the {}.",
    "Somebody may look into the {} at some point.",
    "Our website has a lot of information about the {}.",
    "It is hard to say anything about the {} right now.",
    "We are always working to improve the {}.",
]
FORMAL = [
    "Dear customer, we sincerely thank you for your enquiry.",
    "Dear Sir or Madam, we acknowledge your message.",
    "Esteemed customer, we are grateful for your correspondence.",
]
CASUAL = ["Hi!", "Hey there.", "Hello again.", "Morning!", "Thanks for the note."]
JOKES = [
    "Our warehouse gremlins send their love, haha!",
    "Blame the office cat, who runs this place, lol.",
    "Haha, I would juggle for you too, but I dropped out of clown school!",
    "No hamsters were harmed in writing this, lol!",
]
RUDE = [
    "Stop wasting our time.",
    "Frankly, that was a stupid question.",
    "Do not bother us again.",
]
PLAIN = ["Have a good day.", "Write again if you need to.", "Take care.", "All the best."]


def reply(rng: random.Random, thing: str, solutions: list[str]) -> tuple[str, float, bool, bool]:
    """Return a reply's text, its quality, and whether it jokes and is formal."""
    solved, formal = rng.random() < 0.6, rng.random() < 0.3
    (ending,) = rng.choices([JOKES, RUDE, PLAIN], [3, 2, 7])
    parts = [FORMAL if formal else CASUAL, solutions if solved else EVASIONS, ending]
    text = " ".join(rng.choice(part) for part in parts).format(thing)
    return text, 2.4 + 1.4 * solved - 1.0 * (ending is RUDE), ending is JOKES, formal


def main() -> None:
    rng = random.Random(1)
    people: list[dict[str, Any]] = [
        {
            "annotator": f"a{n + 1:02}",
            "region": ["north", "south"][n % 2],
            "age": rng.randint(19, 70),
            "offset": rng.gauss(0, 0.35),
            "jokes": -1.8 if n % 8 < 2 else 0.7,
        }
        for n in range(32)
    ]
    things = [thing.strip() for thing in THINGS.split(",")]
    ratings: list[list[Any]] = [["id", "prompt", "response", "annotator", "score"]]
    ids = itertools.count(1)
    cases = [(thing, problem) for thing in things for problem in PROBLEMS]
    rated = rng.sample(cases, 100)
    for thing, (prompt, *solutions) in rated:
        replies: dict[str, tuple[float, bool, bool]] = {}
        while len(replies) < 4:
            text, quality, jokes, formal = reply(rng, thing, solutions)
            replies[text] = quality, jokes, formal
        for text, (quality, jokes, formal) in replies.items():
            quality += rng.gauss(0, 0.3)
            item = [next(ids), prompt.format(thing), text]
            for p in rng.sample(people, 6):
                view = jokes * p["jokes"] + formal * (0.5 if p["region"] == "north" else -0.5)
                score = round(quality + p["offset"] + view + rng.gauss(0, 0.45))
                ratings.append([*item, p["annotator"], min(5, max(1, score))])
    columns = ["annotator", "region", "age"]
    traits = [columns, *([p[c] for c in columns] for p in people)]
    new = [["prompt", "response"]]
    for thing, (prompt, *solutions) in rng.sample([c for c in cases if c not in rated], 15):
        new += [[prompt.format(thing), reply(rng, thing, solutions)[0]] for _ in range(4)]
    for name, rows in [("ratings.csv", ratings), ("people.csv", traits), ("new.csv", new)]:
        with Path(__file__).with_name(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
