"""Fits the weights in agent/answer/ranking.py to the tuning half, and prints them."""

import torch

from agent.answer import intents, ranking
from benchmarks.asking import answerers, arguments, chosen, history_of, is_right

PENALTY = 0.5


def examples(answerer, questions, stage):
    """For each question that is ranked: its candidates' evidence, and which of them are right."""
    for question in questions:
        if question["kind"] not in ("small talk", "recency", "database"):
            request = answerer.request(question["question"], history_of(question))
            found = stage(request, answerer.find(request), answerer.index, answerer.models)
            sections = [each.section for each in found]
            texts = [intents.checklist_part(request.own, s.text) or s.text for s in sections]
            # A summary is quoted from its page's start, whichever of its sections was found.
            rights = [
                section.title == question["page"]
                if request.is_summary
                else is_right(question, text)
                for section, text in zip(sections, texts, strict=True)
            ]
            yield question, [each.evidence for each in found], rights


def fit(data, names, may_refuse=True):
    """A softmax over each question's candidates and refusing, whose score is 0."""
    width = max(len(evidence) for _, evidence, _ in data)
    x, right = (
        torch.zeros(len(data), width + 1, len(names)),
        torch.zeros(len(data), width + 1).bool(),
    )
    absent = torch.ones_like(right)
    for at, (_, evidence, rights) in enumerate(data):
        for place, own in enumerate(evidence):
            x[at, place] = torch.tensor([float(own.get(name, 0)) for name in names])
            right[at, place], absent[at, place] = rights[place], False
        right[at, -1], absent[at, -1] = not any(rights), not may_refuse
    spread = x[:, :-1][~absent[:, :-1]].std(0)
    spread = torch.where(spread > 0.09, spread.clamp(min=0.3), spread)  # Rare flags too.
    weights = torch.zeros(len(names), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        scores = (x @ weights).masked_fill(absent, -1e4)
        value = (scores.logsumexp(1) - scores.masked_fill(~right, -1e4).logsumexp(1)).sum()
        value = value + PENALTY * (weights * spread).square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    return {name: round(weight, 2) for name, weight in zip(names, weights.tolist(), strict=True)}


def outcomes(data, weights, shift):
    """Right and wrong answers, and near misses refused, with `shift` added to the bias."""
    right = wrong = refused = 0
    for question, evidence, rights in data:
        scores = [sum(w * own.get(name, 0) for name, w in weights.items()) for own in evidence]
        if max(scores, default=-1e9) + shift <= 0:
            refused += not question["needs"]
        elif rights[scores.index(max(scores))]:
            right += 1
        else:
            wrong += 1
    return right, wrong, refused


def main():
    args = arguments(__doc__).parse_args()
    assert args.half == "tune", "The other half is for reporting."
    ranking.SURE = float("inf")  # So that the reader gives its evidence on all of a shortlist.
    for stage, weights in (
        (ranking.shortlist, ranking.SHORTLIST_WEIGHTS),
        (ranking.rank, ranking.WEIGHTS),
    ):
        pairs = answerers(args.work, chosen(args), args.set)
        data = [row for pair in pairs for row in examples(*pair, stage)]
        if stage is ranking.shortlist:  # Its task is to order, and not to refuse.
            data = [row for row in data if any(row[2])]
        weights.update(fit(data, list(weights), may_refuse=stage is ranking.rank))
        print(weights)
    for shift in range(-4, 5):
        print(f"bias {shift / 4:+}: right, wrong, refused", outcomes(data, weights, shift / 4))


if __name__ == "__main__":
    main()
