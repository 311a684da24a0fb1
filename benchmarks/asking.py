"""Answers on a half of benchmarks/answers: how many are right, wrong or refused, and how fast."""

import argparse
import json
import re
import statistics
import time
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path

from agent.answer.answerer import open_answerer
from agent.answer.types import Turn
from agent.config import load_config
from agent.corpus.importing import import_pages
from benchmarks.inputs import ROOT

DATA, SHARED = ROOT / "benchmarks/answers", ROOT.parent / "shared/data"
CORPORA = {
    "handbook": [SHARED / "exports/handbook"],
    "nested": [SHARED / "exports/nested-export.zip"],
    "harbor": [SHARED / "recall/harbor/pages", DATA / "pages/harbor"],
    "studio": [SHARED / "recall/studio-zh/pages", DATA / "pages/studio"],
}
TODAY = date(2027, 1, 4)


def read_half(half):
    return list(map(json.loads, (DATA / f"{half}.jsonl").read_text("utf-8").splitlines()))


def holds(text, part):
    text, part = (" ".join(s.casefold().replace("’", "'").split()) for s in (text, part))
    before, after = r"(?<![\d-])" * part[0].isdigit(), r"(?!\d)" * part[-1].isdigit()
    return bool(re.search(before + re.escape(part) + after, text))


def is_right(question, text):
    needs, never = question["needs"], question.get("never", [])
    if question["kind"] == "database" and needs[0][0].isdigit():
        # A count must be the count that the answer states, not the table's size or part of a date.
        stated = re.findall(
            r"(\d+) of \d+ rows|条中的 (\d+) 条|^(?:Total|Average) .*: (.*)|(?:合计|平均): (.*)",
            text,
            re.M,
        )
        text = " ".join(map("".join, stated)) or text
    found = bool(needs) and all(any(holds(text, part) for part in parts) for parts in needs)
    return found and not any(holds(text, part) for part in never)


def history_of(question):
    return [Turn(earlier, "") for earlier in question.get("history", [])]


def project(work, corpus, overrides=()):
    """A folder with the corpus imported. Its vectors are kept for the next time."""
    config = load_config(work / corpus / "config.json", overrides, missing_ok=True)
    if not config.corpus.dir.exists():
        for source in CORPORA[corpus]:
            import_pages(source, config)
    return config


def answerers(work, questions, overrides=()):
    """Each corpus's answerer, warm, with its questions."""
    models = None
    for corpus in CORPORA:
        if own := [question for question in questions if question["corpus"] == corpus]:
            with open_answerer(project(work, corpus, overrides)) as answerer:
                if models and not answerer.models.run:  # They are loaded once.
                    answerer.models = models
                models, answerer.today = answerer.models, lambda: TODAY
                answerer.warm_up()
                answerer.index_vectors(float("inf"))
                yield answerer, own


def outcome(question, kind, text, supported):
    if question["kind"] == "small talk" and kind == "small talk":
        return "right"
    if not supported:
        return "refused"
    return "right" if is_right(question, text) else "wrong"


def report(results):
    """`results` holds each question, its outcome and its seconds."""
    by_kind = defaultdict(Counter)
    for question, result, _ in results:
        by_kind[question["kind"]][result] += 1
        by_kind["answerable"][result] += bool(question["needs"])
        by_kind["all"][result] += 1
    print(f"{'Kind':16}{'Right':>7}{'Wrong':>7}{'Refused':>9}")
    for kind, counts in sorted(by_kind.items(), key=lambda pair: pair[1].total()):
        print(f"{kind:16}{counts['right']:7}{counts['wrong']:7}{counts['refused']:9}")
    seconds = [seconds for *_, seconds in results]
    median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    print(f"Seconds a question: median {median:.2f}, p95 {p95:.2f}")


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("half", choices=["tune", "report"])
    parser.add_argument("--work", type=Path, default=ROOT / "output/answers")
    parser.add_argument("--only", default="", help="a pattern for `corpus kind`")
    parser.add_argument("--every", type=int, default=1, help="take every Nth question")
    parser.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE")
    return parser


def chosen(args):
    found = [q for q in read_half(args.half) if re.search(args.only, f"{q['corpus']} {q['kind']}")]
    return found[:: args.every]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--misses", action="store_true", help="print them; for the tuning half")
    parser.add_argument("--recall", action="store_true", help="add the trained model's as a query")
    args = parser.parse_args()
    results, kinds = [], Counter()
    for answerer, questions in answerers(args.work, chosen(args), args.set):
        answerer.models.recall_on_cpu = args.recall
        for question in questions:
            started = time.perf_counter()
            answer = answerer.ask(question["question"], history_of(question))
            result = outcome(question, answer.kind, answer.text, answer.supported)
            results.append((question, result, time.perf_counter() - started))
            kinds[answer.kind] += 1
            if args.misses and result != "right" and (question["needs"] or result == "wrong"):
                print(f"{result}: {question}\n    {answer.text[:400]!r}", flush=True)
    report(results)
    print(dict(kinds))


if __name__ == "__main__":
    main()
