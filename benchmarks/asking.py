"""Answers with the pages: how many are right, and how often `ask` says that it cannot tell."""

import argparse
from pathlib import Path

from agent.answer.loading import open_answerer
from agent.config import make_config
from agent.exam.questions import read_questions

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", type=Path, help="an output folder with a current model")
parser.add_argument("questions", type=Path)
parser.add_argument(
    "--unanswered", type=Path, help="questions that the pages leave open, one a line"
)
args = parser.parse_args()

questions = read_questions(args.questions)
with open_answerer(make_config({"training": {"output_dir": args.output}})) as answerer:
    best = [(q, answerer.search.find(q.question, 1)) for q in questions]
    print(f"Search alone: {sum(q.accepts(hits[0].text) for q, hits in best if hits)}/{len(best)}")
    answers = answerer.ask_all([q.question for q in questions])
    right = [a for q, a in zip(questions, answers, strict=True) if q.accepts(a.text)]
    flagged = sum(not answer.supported for answer in right)
    print(f"With the pages: {len(right)}/{len(questions)}, of which {flagged} are flagged")
    if args.unanswered:
        answers = answerer.ask_all(args.unanswered.read_text().splitlines())
        print(f"Unanswered: {sum(not a.supported for a in answers)}/{len(answers)} are flagged")
