"""Where an `@` mention starts and ends, typed by hand or completed by Tab."""

import pytest
from support.replies import say

FILES = {"notes.txt": "apples", "Q3 notes, final.txt": "pears", "说明.txt": "plums"}


@pytest.fixture
def kernel(kernel, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    folder = kernel.value("__import__('os').getcwd()")
    kernel.ok(f"%cd -q {tmp_path}")
    yield kernel
    kernel.ok(f"%cd -q {folder}")


def attached(kernel, server, source):
    server.script(say("Fine."))
    kernel.ok(source)
    return [text for text in FILES.values() if text in server.seen[-1].text]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("请看@notes.txt里的内容和@说明.txt。谢谢", ["apples", "plums"]),
        ("これは@notes.txtです、@Q3 notes, final.txt를 보세요", ["apples", "pears"]),
        ('写给josé@notes.txt和张三@notes.txt.cn，用"x > @notes.txt"', []),
    ],
)
def test_a_mention_needs_no_spaces_around_it_in_a_script_that_has_none(
    kernel, server, words, expected
):
    assert attached(kernel, server, f"%ask {words}") == expected


@pytest.mark.parametrize("typed", ["see @Q3", "see @Q3 no", 'see @"Q3', "请看@Q3"])
def test_what_tab_completes_is_attached(kernel, server, typed):
    (completed,) = (line for line in kernel.complete(f"%ask {typed}") if "final" in line)
    assert attached(kernel, server, f"{completed} and say more") == ["pears"]
