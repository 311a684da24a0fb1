from tests.corpus.redaction import HERE, clean, examples, is_right

for file in sorted([*HERE.glob("*.txt"), *HERE.glob("*.jsonl")]):
    for kind, has_secret in (("secrets caught", True), ("harmless texts kept", False)):
        if rows := [row for row in examples(file) if bool(row[1]) == has_secret]:
            wrong = [markdown for markdown, secrets in rows if not is_right(markdown, secrets)]
            print(f"{file.name}: {len(rows) - len(wrong)} of {len(rows)} {kind}")
            for markdown in wrong:
                print(f"  {markdown!r} -> {clean(markdown)[1].partition('[CONTENT]')[2][1:-12]!r}")
