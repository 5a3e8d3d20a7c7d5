import html
import json
import os
import pprint
import random
import re
import reprlib
import shlex
import string
from urllib.parse import quote, quote_plus

import numpy as np
import pandas as pd
import polars as pl
import pytest

from goalplan_magics.core.text import head_and_tail, one_line
from goalplan_magics.masking import Masker

# Built in pieces, so that no scanner takes this file for a leak.
SHAPES = [
    "sk-" + "proj-" + "aB3" * 12,
    "AKIA" + "A1" * 8,
    "ghp_" + "x1" * 18,
    "hf_" + "q" * 34,
    "AIza" + "z" * 35,
    "eyJ" + "a" * 12 + ".eyJ" + "b" * 12 + "." + "c" * 12,
    "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("key", SHAPES, ids=range(len(SHAPES)))
def test_well_known_shapes(key):
    assert Masker()(f'key = "{key}"') == 'key = "[secret]"'


@pytest.mark.parametrize(
    "name", ["MY_API_KEY", "DB_PASSWORD", "PGPASSWORD", "github_token", "APP_SECRET_2"]
)
def test_a_secret_named_variable_is_masked_even_once_it_is_unset(name, monkeypatch):
    mask = Masker()
    monkeypatch.setenv(name, "correct horse")
    assert mask("it is correct horse!") == "it is [secret]!"
    monkeypatch.delenv(name)
    assert mask("correct horse") == "[secret]"


def test_a_password_in_an_address_and_masking_twice():
    mask = Masker()
    masked = mask("postgres://ann:hunter2@db/x")
    assert masked == "postgres://ann:[secret]@db/x" == mask(masked)


def test_ordinary_text_is_left_alone(monkeypatch):
    for name in (
        "PWD",
        "TOKEN_FILE",
        "TOKENIZERS_PARALLELISM",
        "KEYBOARD",
        "GOALPLAN_TOKEN_BUDGET",
    ):
        monkeypatch.setenv(name, "10000000")
    text = (
        "10000000 sk-learn-is-a-library-for-learning task-0123456789012345678901 http://host:80/a@b"
    )
    assert Masker()(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "7,https://a.example,09:30:00,bo@a.example",
        "7;https://a.example:8080;bo@a.example",
        '{"site":"https://a.example","mail":"bo@a.example"}',
        "https://a.example?at=09:30&to=bo@a.example",
        'url = "postgres://ann:"+password+"@db"',
        "url = 'postgres://%s:%s@db' % login",
        "sk-learn-random-forest-v2.pkl",
        "sk-learn-RandomForestClassifier-2024-v2.pkl",
        "sk-learn-3f2a9c1b7d8e4f6a0b1c.pkl",
        "sk-admin-dashboard-report-2024-final",
        "sk_test_predictions_by_fold = 1",
        "ASIAPACIFICSALES2024",
        'if line == "-----BEGIN ' + 'PRIVATE KEY-----":\n    keys += 1',
    ],
)
def test_data_and_code_that_resemble_secrets_are_left_alone(text):
    assert Masker()(text) == text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PARTITION_KEY", "customer_id"),
        ("SORT_KEY", "orderDate"),
        ("S3_KEY", "exports/2024/sales.csv"),
        ("KEY_COLUMNS", "region,year"),
        ("TOKEN_COLUMN", "input_ids"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__),
    ],
)
def test_a_setting_that_is_only_named_like_a_secret_is_left_alone(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    assert Masker()(f"df['{value}']") == f"df['{value}']"


def test_a_password_that_is_a_word_is_not_masked_inside_another(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    assert Masker()("postgresql, password=postgres") == "postgresql, password=[secret]"


def test_drawn_keys_are_masked(monkeypatch):
    draw, mask = random.Random(0).choices, Masker()
    letters, digits = string.ascii_letters + string.digits, string.hexdigits[:16]
    shapes = [
        ("sk-", letters, 48),
        ("sk-", digits, 32),
        ("sk-or-v1-", digits, 64),
        ("sk-proj-", letters + "-_", 156),
        ("sk-ant-api03-", letters + "-_", 95),
    ]
    for prefix, alphabet, length in shapes * 200:
        assert mask(prefix + "".join(draw(alphabet, k=length))) == "[secret]"
    for alphabet in (letters, digits) * 200:
        monkeypatch.setenv("WEATHER_KEY", key := "".join(draw(alphabet, k=32)))
        assert mask(key) == "[secret]"


def test_a_private_key_that_is_cut_off_and_a_password_with_punctuation():
    cut = "-----BEGIN " + "PRIVATE KEY-----\\n" + ("Ab1/" * 16 + "\\n") * 3
    assert Masker()(f"'{cut}' and more") == "'[secret]\\n' and more"
    assert Masker()("mysql://ann:p,w;d!@db.example/x") == "mysql://ann:[secret]@db.example/x"


def series(value):
    return repr(pd.Series([value]))


SHOWN_AS = [
    str,
    repr,
    ascii,
    json.dumps,
    html.escape,
    shlex.quote,
    quote,
    quote_plus,
    series,
    reprlib.repr,
    lambda text: repr(text.encode()),
    lambda text: json.dumps(text, ensure_ascii=False),
    lambda text: repr({"password": text, "it's": '"'}),
    lambda text: pprint.pformat({"password": text}, width=20),
    lambda text: pprint.pformat(text.encode(), width=40),
    lambda text: repr(pd.DataFrame({"a": [text], "b": [1]})),
    lambda text: pd.Series([text]).to_json(),
    lambda text: pd.Series([text]).to_csv(),
    lambda text: repr(pl.Series([text])),
    lambda text: repr(np.array([text], dtype="U30")),
    lambda text: one_line(text, 25),
    lambda text: head_and_tail(text, 30),
]
ALPHABETS = [
    string.ascii_letters + string.digits,
    string.hexdigits[:16],
    string.ascii_letters + string.digits + string.punctuation,
    string.ascii_letters + string.digits + "\\'\"&<% \t\né€😀" * 2,
]


@pytest.mark.parametrize("seed", range(4))
def test_any_secret_under_any_repr_and_cut(seed, monkeypatch):
    draw = random.Random(seed)
    for _ in range(10):
        secret = "".join(draw.choices(ALPHABETS[seed], k=draw.choice([12, 20, 40, 63, 120])))
        monkeypatch.setenv("DB_PASSWORD", secret := f"k{secret}7")
        mask = Masker()
        for show in SHOWN_AS:
            outer = draw.choice([str, str, repr, json.dumps, lambda text: repr(repr(text))])
            masked = mask(outer(show(secret)))
            pieces = {secret[at : at + 12] for at in range(len(secret) - 11)}
            assert "[secret]" in masked, (secret, masked)
            assert not [piece for piece in pieces if piece in masked], (secret, masked)
            assert mask(masked) == masked


@pytest.mark.parametrize(
    "secret", ["Tr0ub\\4dor&3xQ", 'it\'s a "pass" phrase', "first line\nline 2", "pä$$wörd<1>"]
)
@pytest.mark.parametrize("show", SHOWN_AS[:8] + SHOWN_AS[10:14])
def test_an_escaped_secret_is_masked_whole(secret, show, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", secret)
    for text in (show(secret), repr(show(secret))):
        masked = Masker()(text)
        assert masked.count("[secret]") == 1
        assert not re.search("Tr0|3xQ|phrase|pass\\W|line|rd\\W+1", masked)


def test_a_cut_secret_of_words_or_of_a_known_shape(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "correct-horse-battery-staple-and-then-some-more-plain-words")
    mask = Masker()
    assert mask(reprlib.repr(os.environ["DB_PASSWORD"])) == "'[secret]...[secret]'"
    assert "[secret]..." in mask(series(os.environ["DB_PASSWORD"]))
    assert '"[secret]…' in mask(repr(pl.Series(["ghp_" + "x1Y" * 12])))


@pytest.mark.parametrize(
    "secret",
    [
        "Summer2024analytics",
        "x9analyticsQ7z",
        "tok1234567890aB3dE9",
        "postgresql://ann:Zq8xK2@localhost:5432/analytics",
        json.dumps({"type": "service_account", "private_key": "aB3" * 20}),
    ],
)
def test_words_and_numbers_that_a_secret_holds_are_left_alone(secret, monkeypatch):
    monkeypatch.setenv("DB_SECRET", secret)
    text = (
        "df['analytics'] in Summer2024, 1234567890 rows, postgresql://localhost:5432/sales, "
        '{"type": "service_account"}'
    )
    assert Masker()(text) == text


def test_a_key_that_opens_like_a_known_one_is_masked_whole(monkeypatch):
    header = "eyJ" + "hbGciOiJIUzI1NiJ9"
    monkeypatch.setenv("MY_TOKEN", f"{header}.eyJ{'a1' * 9}.{'b2' * 9}")
    assert Masker()(f"{header}.eyJ{'c3' * 9}.{'d4' * 9}") == "[secret]"


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann:{}@db/shop",
        "postgresql://db/shop?user=ann&password={}&sslmode=require",
        "postgresql://ann@db/shop?password={}",
        "connect('host=db user=ann password={}')",
        "password={} dbname=shop",
        "Server=db,1433;UID=ann;PWD={};Encrypt=yes",
    ],
)
def test_a_password_in_each_form_of_a_databases_address(address):
    masked = Masker()(address.format("p@ss7"))
    assert masked == address.format("[secret]") == Masker()(masked)


@pytest.mark.parametrize(
    "code",
    [
        "connect(host=host, password=password, user=user)",
        "connect(f'host={host} password={password}')",
        "connect('user=%s password=%s' % login)",
    ],
)
def test_code_that_only_passes_a_password_on_is_left_alone(code):
    assert Masker()(code) == code
