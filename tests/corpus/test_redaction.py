import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.config import make_config
from agent.corpus.reading import read_corpus
from agent.hldp import parse
from agent.redact.pages import redact
from tests.corpus.redaction import HERE, clean, examples, is_right

R = "q7Zr4Kx9Lm2Vb8Nc3Td6Wy1Hs5Jg0Pf4Ae7U"
BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))


PREFIXES = "sk- sk-proj- sk-ant-api03- sk_live_ ntn_ secret_ ghp_ github_pat_ glpat- hf_ xoxb- AIza"
SECRETS = [
    *((f"Use {prefix}{R} for it.", R) for prefix in PREFIXES.split()),
    (f"密钥sk-{R}请保管", R),
    ("AKIA" + "IOSFODNN7EXAMPLE", "IOSFODNN7"),
    (f"aws_secret_access_key = wJalr/{R}", R),
    (f"eyJ{R}.eyJ{R}.{R}", R),
    (f"```\ncurl -H 'Authorization: Bearer {R}'\n```", R),
    (f'```\n{{"apiKey": "{R}"}}\n```', R),
    (f"https://hooks.slack.com/services/T01/B02/{R}", R),
    (f"https://api.example/v1?access_token={R}&page=2", R),
    (f"[the board](https://a.example/?token={R})", R),
    (f"The API key for staging is {R}.", R),
    (f"SECRET_KEY_BASE={R}", R),
    (f"OPENAI_KEY={R}", R),
    (f"| Service | API key |\n|-|-|\n| Mail | {R} |", R),
    ("postgres://admin:p@ssw0rd@db.example/main", "ssw0rd"),
    (f"```\n{BEGIN}\n{BODY}\n{END}\n```", BODY[:20]),
    (f"{BEGIN}\n\n{BODY}\n\n{BODY}\n\nAb3dQ==\n\n{END}", "Ab3dQ"),
    ("Password: hunter2", "hunter2"),
    ("```\nthe password\xa0is\xa0hunter2\n```", "hunter2"),
    ("**Password:** `swordfish`", "swordfish"),
    ("password: Welcome", "Welcome"),
    ("password: spring", "spring"),
    ("Password: correct horse battery staple", "horse"),
    ("Password: Blue Whale 42", "Whale"),
    ("Password - hunter2", "hunter2"),
    ("Passwort: Grüße2024", "2024"),
    ("password: Tr0ub4dor(3", "ub4dor"),
    ("The wifi password is swordfish.", "swordfish"),
    ("The password for the guest network is Tide&River9, ask if it fails.", "River9"),
    ('The password is "open sesame now".', "sesame"),
    ("user: ada, pwd: s3cret!", "s3cret"),
    ("DB_PASSWORD=hunter2", "hunter2"),
    ("DB_PASS=hunter2", "hunter2"),
    ("mysql --password=hunter2 -u root", "hunter2"),
    ("Door PIN: 4821", "4821"),
    ("密码：abc123，请勿外传", "abc123"),
    ("服务器密码是 Zhuyuan@2026。", "Zhuyuan"),
    ("WiFi密码88886666", "88886666"),
    ("口令：芝麻开门", "芝麻"),
    ("## Wifi password\n\ntide4river", "tide4river"),
    ("- Password:\n    - tide4river", "tide4river"),
    ("# Row\n\nOwner: Ada\nAdmin password: open sesame", "sesame"),
    ("| Site | Password |\n|-|-|\n| Mail | open sesame |", "sesame"),
    ("| 账号 | 登录密码 |\n|-|-|\n| 小林 | 月亮湾 |", "月亮湾"),
    ("| User | ada |\n|-|-|\n| Password | swordfish |", "swordfish"),
    ("| Password | hunter2 |\n|-|-|\n| User | ada |", "hunter2"),
]
PROSE = [
    "You should use a password manager to manage your secrets (e.g. passwords for accounts).",
    "The password is stored in 1Password.",
    "Your password is required.",
    "A password is personal, so never share it.",
    "Password: must be at least 12 characters",
    "Passwords: use a manager.",
    "Reset your password: https://accounts.example/reset",
    "Forgot your password? Ask IT.",
    "1Password: our password manager",
    "1Password: Mandatory",
    "Password policy: 12 characters, changed every 90 days.",
    "Change the password every 90 days.",
    "```\npassword = os.environ['DB_PASSWORD']\ntoken = get_token(user2)\n```",
    "API key: <your key here>",
    "max_tokens: 4096, and a token is 4 characters",
    "The secret is consistency. The key is trust.",
    "Our task-force-for-the-2026-migration uses sk-learn.",
    "Commit 3f786850e387550fdab836ed7e6dc881de23001b fixed the spin: v2.1.",
    "密码必须至少12位，密码是个人隐私，忘记密码请联系管理员。",
    "密码：请联系管理员",
    "密码为8位以上",
    "## Passwords\n\nUse a manager.",
    "| Rule | Detail |\n|-|-|\n| Password | At least 12 characters |",
    "| Tool | Needs password |\n|-|-|\n| Mail | Yes |",
    "| Task | Key |\n|-|-|\n| Mail | PROJ-12345 |",
]


@pytest.mark.parametrize(("markdown", "secret"), SECRETS)
def test_a_secret_is_removed_and_the_text_around_it_stays(markdown, secret):
    page, text, _ = clean(
        f"Before it.\n\n{markdown}\n\nAfter it.".replace("Before it.\n\n# ", "# ")
    )
    assert secret not in text and "After it." in text
    assert redact(page)[1:] == (text, {})


@pytest.mark.parametrize("markdown", PROSE)
def test_prose_is_left_alone(markdown):
    _, text, found = clean(markdown)
    assert not found, text


@pytest.mark.parametrize("name", ["exports/handbook", "recall/harbor", "recall/studio-zh"])
def test_real_pages_without_secrets_lose_nothing(shared_data, tmp_path, name):
    assert read_corpus(shared_data / name, make_config({}, tmp_path)).notes == []


@pytest.mark.parametrize("name", ["reported.jsonl", "later.jsonl", "secrets.txt", "harmless.txt"])
def test_every_example_is_judged_rightly_and_only_once(name):
    rows = list(examples(HERE / name))
    assert [markdown for markdown, secrets in rows if not is_right(markdown, secrets)] == []
    assert [markdown for markdown, _ in rows if redact(clean(markdown)[0])[2]] == []


def test_nine_in_ten_of_the_mixed_examples_are_judged_rightly():
    rows = list(examples(HERE / "mixed.txt"))
    for has_secret in (True, False):
        right = [is_right(*row) for row in rows if bool(row[1]) == has_secret]
        assert sum(right) >= 0.9 * len(right)


WORDS = ["password", "密码", "token", ": ", " is ", "|", "\n", "\n\n", "a1b2c3d4", '"', " ", "- "]


@given(st.lists(st.sampled_from([*WORDS, BEGIN, END, "[TITLE]", "\\", "# "]), max_size=25))
def test_a_redacted_page_is_still_a_page(words):
    page, text, _ = clean("".join(words))
    assert parse(text) == page
