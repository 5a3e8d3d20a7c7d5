"""A plot goes from a cell to a real model that sees, behind a real server."""

import pytest
from support import programs, vision_model

pytestmark = pytest.mark.slow

CHART = """import matplotlib.pyplot as plt
plt.bar(["a", "b", "c"], [3, 5, 4], color={colour!r})
plt.show()"""


@pytest.fixture(scope="module")
def url(model_home, tmp_path_factory):
    language, encoder = vision_model.convert(model_home)
    options = ("--mmproj", encoder, "--temp", 0, "--predict", 40)
    with programs.llama_server(language, tmp_path_factory.mktemp("vision"), *options) as address:
        yield f"{address}/v1"


# By number, so that only the image differs between the two requests.
@pytest.mark.parametrize(("colour", "word"), [((1, 0, 0), "red"), ((0, 0, 1), "blue")])
def test_it_names_the_colour_of_a_chart(new_kernel, url, colour, word):
    kernel = new_kernel(
        GOALPLAN_BASE_URL=url,
        GOALPLAN_MODEL=vision_model.NAME,
        GOALPLAN_API="chat",
        GOALPLAN_PROVIDER="llama.cpp",
        GOALPLAN_TOOLS="fenced",
    )
    kernel.ok("%load_ext goalplan_magics\n%config GoalPlan.share_cells = False")
    kernel.ok("%goalplan share figures")
    kernel.ok(CHART.format(colour=colour))
    answer = kernel.start("%ask Are the bars red or blue?")
    kernel.until(lambda: answer.status and answer.idle, 600)
    assert [
        each for each in ("red", "blue") if each in answer.text.lower().replace(".", " ").split()
    ] == [word], answer.text
